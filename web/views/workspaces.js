// Browses saved workspaces, for which no sandbox is started.
import { call } from "../lib/api.js";
import { fill, h, reconcile } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { live } from "../lib/live.js";
import { link } from "../lib/route.js";
import { oneLine } from "../lib/text.js";
import { button, empty, Pager, table, when } from "../parts/widgets.js";
/** @import { Results } from "../lib/types.d.ts" */
/** @typedef {{ storage: string, workspace: string }} Place */

/**
 * @param {Record<string, string>} query
 * @param {string} label
 */
const to = (query, label) => h("a", { href: link("workspaces", query) }, oneLine(label));

/**
 * @param {Place} place
 * @param {string} path
 */
function linkMaker(place, path) {
  const cell = h("td", {}, button("Get a link", async () => {
    const { url, expires } = await call("workspace_link", { ...place, path });
    fill(cell, h("a", { href: url.slice(1) }, "Download"), h("span", "quiet", " until ", when(expires)));
  }));
  return cell;
}

/**
 * @param {Place} place
 * @param {string} parent
 * @param {Results["workspace_files"]["entries"][0]} entry
 */
function entryRow(place, parent, { name, type, target, size: bytes }) {
  const path = parent ? `${parent}/${name}` : name;
  return h("tr", {},
    h("td", {}, h("code", {}, type === "folder" ? to({ ...place, path }, `${name}/`) : oneLine(name),
      target && h("span", "quiet", ` → ${oneLine(target)}`))),
    h("td", "quiet", bytes === undefined ? type : size(bytes)),
    type === "file" ? linkMaker(place, path) : h("td"));
}

/**
 * @param {AbortSignal} signal
 * @param {Place} place
 * @param {string} path
 */
function folder(signal, place, path) {
  const rows = h("tbody");
  const pager = new Pager(200, () => reload());
  const { trouble, reload } = live(signal, () => false, async () => {
    const { offset } = pager;
    const { entries, next_offset } = await call("workspace_files", { ...place, path, offset, limit: pager.size });
    reconcile(rows, entries, (entry) => entryRow(place, path, entry));
    pager.update(entries.length, next_offset ? undefined : offset + entries.length);
  });
  const names = path.split("/").filter(Boolean);
  const crumbs = h("nav", { ariaLabel: "Path" }, to({ storage: place.storage }, place.storage), " / ", to(place, place.workspace),
    names.flatMap((name, i) => [" / ", to({ ...place, path: names.slice(0, i + 1).join("/") }, name)]));
  return [crumbs, trouble, pager.element, table(["Name", "Size", "Link"], rows)];
}

/**
 * @param {AbortSignal} signal
 * @param {string} storage
 * @param {string} after
 */
function shelf(signal, storage, after) {
  const rows = h("tbody"), more = h("p");
  const { trouble } = live(signal, (event) => event.type === "sandbox", async () => {
    const { workspaces: found, next_after } = await call("workspace_list", { storage, after });
    reconcile(rows, found, ({ name, size: bytes, saved }) => h("tr", {},
      h("td", {}, to({ storage, workspace: name }, name)), h("td", "quiet", bytes !== null && size(bytes)), h("td", {}, saved && when(saved))));
    fill(more, next_after && to({ storage, after: next_after }, "More"));
  });
  return h("section", "stack", h("h2", {}, oneLine(storage)), trouble, table(["Workspace", "Size", "Saved"], rows), more);
}

/**
 * @param {AbortSignal} signal
 * @param {URLSearchParams} query
 */
export function workspaces(signal, query) {
  const [storage, workspace, path, after] = ["storage", "workspace", "path", "after"].map((name) => query.get(name) ?? "");
  const title = h("h1", {}, "Workspaces");
  if (workspace) return [title, ...folder(signal, { storage, workspace }, path)];
  if (storage) return [title, shelf(signal, storage, after)];
  const all = h("div", "stack");
  const { trouble } = live(signal, () => false, async () => {
    const kept = (await call("provider_list")).providers.filter(({ purpose }) => purpose === "storage");
    const none = empty("No storage is set up. Add one with ", h("code", {}, "forkpen provider add"), ".");
    fill(all, kept.length ? kept.map(({ name }) => shelf(signal, name, "")) : none);
  });
  return [title, trouble, all];
}
