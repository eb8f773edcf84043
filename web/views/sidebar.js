// The list of sandboxes beside every view.
import { h, reconcile } from "../lib/dom.js";
import { onRoster } from "../lib/roster.js";
import { here, sandboxLink } from "../lib/route.js";
import { badge, navLink, Pager } from "../parts/widgets.js";
/** @import { Sandbox } from "../lib/types.d.ts" */

/** @param {Sandbox} sandbox */
const searchable = ({ name, tenant, state, project, command, labels }) =>
  [name, tenant, state, project, command, ...Object.entries(labels).map((label) => label.join("="))].join("\n").toLowerCase();

/** @param {Sandbox} sandbox */
const entry = ({ id, name, tenant, state, command }) =>
  h("li", {}, navLink(sandboxLink(id), false,
    h("div", "row", h("b", "grow clip", name), tenant && badge(tenant, "accent"), state !== "ready" && badge(state)),
    h("code", "quiet clip", command?.slice(0, 100) ?? "no steps yet")));

/**
 * @param {AbortSignal} signal
 * @param {Element} trouble
 */
export function sidebar(signal, trouble) {
  /** @type {Sandbox[]} */
  let everyone = [];
  const list = h("ul");
  const none = h("p", { className: "empty", hidden: true }, "No sandbox matches.");
  const pager = new Pager(100, show);
  const filter = h("input", { type: "search", placeholder: "Find a sandbox  ( / )", ariaLabel: "Find a sandbox" });

  function markCurrent() {
    const current = sandboxLink(here().query.get("id") ?? "");
    for (const anchor of list.querySelectorAll("a")) anchor.ariaCurrent = `${anchor.hash === current}`;
  }

  function show() {
    const wanted = filter.value.trim().toLowerCase();
    const found = wanted ? everyone.filter((sandbox) => searchable(sandbox).includes(wanted)) : everyone;
    const page = found.slice(pager.offset, pager.offset + pager.size);
    reconcile(list, page, entry, ({ id, state, command }) => [id, state, command]);
    pager.update(page.length, found.length);
    none.hidden = found.length > 0 || !wanted;
    markCurrent();
  }

  filter.oninput = () => {
    pager.offset = 0;
    show();
  };
  filter.onkeydown = ({ key }) => {
    if (key === "Enter") list.querySelector("a")?.click();
  };
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    filter.select();
    filter.focus();
  }, { signal });
  addEventListener("hashchange", markCurrent, { signal });
  onRoster(signal, (sandboxes) => {
    everyone = sandboxes;
    show();
  });
  return h("aside", { ariaLabel: "Sandboxes" }, filter, trouble, none, list, pager.element);
}
