// One sandbox: its heading, its usage, and one of its tabs.
import { call } from "../lib/api.js";
import { fill, h, reconcile } from "../lib/dom.js";
import { about, live } from "../lib/live.js";
import { onRoster } from "../lib/roster.js";
import { sandboxLink } from "../lib/route.js";
import { offerApply, offerFork } from "../parts/actions.js";
import { plot, pollDelay } from "../parts/plots.js";
import { badge, button, empty, navLink } from "../parts/widgets.js";
import { changes } from "./changes.js";
import { files } from "./files.js";
import { forks } from "./forks.js";
import { jobs } from "./jobs.js";
import { steps } from "./steps.js";
/** @import { Child } from "../lib/dom.js" */
/** @import { Sandbox } from "../lib/types.d.ts" */

/** @typedef {(signal: AbortSignal, sandboxId: string, query: URLSearchParams) => Child} Tab */

/** @type {Map<string, Tab>} */
const TABS = new Map(Object.entries({ steps, changes, files, jobs, forks }));

/** @param {Sandbox} sandbox */
const heading = (sandbox) =>
  h("div", "row",
    h("div", "grow",
      h("div", "row", h("h1", {}, sandbox.name), badge(sandbox.state), sandbox.tenant && badge(sandbox.tenant, "accent"),
        Object.entries(sandbox.labels).map((label) => badge(label.join("=")))),
      h("code", "quiet", sandbox.project ?? "no project"),
      sandbox.failure && h("p", "bad", sandbox.failure)),
    button("Fork…", () => offerFork(sandbox.id)),
    sandbox.project && button("Apply…", () => offerApply(sandbox), "primary"));

/**
 * @param {AbortSignal} signal
 * @param {string} id
 * @param {URLSearchParams} query
 */
function body(signal, id, query) {
  const plots = h("div", "plots");
  const { trouble } = live(signal, about(id, "step", "job"), async () => {
    const { usage, limits } = await call("resources", { sandbox: id });
    plot(plots, id, usage, limits);
    return pollDelay(usage);
  });
  const current = query.get("tab") ?? "steps";
  const tabs = [...TABS.keys()].map((tab) =>
    navLink(sandboxLink(id, { tab }), tab === current, tab[0].toUpperCase() + tab.slice(1)));
  return h("div", "stack", trouble, plots, h("nav", { className: "tabs", ariaLabel: "Tabs" }, tabs),
    (TABS.get(current) ?? steps)(signal, id, query));
}

/**
 * @param {AbortSignal} signal
 * @param {URLSearchParams} query
 */
export function sandbox(signal, query) {
  const top = h("div");
  const rest = h("div");
  /** @type {string | null | undefined} */
  let shownId = null;
  let showing = new AbortController();
  onRoster(signal, (everyone) => {
    const matches = everyone.filter(({ id, name }) => id === query.get("id") || name === query.get("name"));
    const found = matches.length === 1 ? matches[0] : undefined;
    reconcile(top, found ? [found] : [], heading, ({ id, state, failure }) => [id, state, failure]);
    if (found?.id === shownId) return;
    shownId = found?.id;
    showing.abort();
    showing = new AbortController();
    fill(rest, found
      ? body(AbortSignal.any([signal, showing.signal]), found.id, query)
      : empty(matches.length > 0 ? "Several tenants have a sandbox of that name. Choose it from the list." : "There is no such sandbox, or no longer."));
  });
  return [top, rest];
}
