// Browses a sandbox's files.
import { call, download } from "../lib/api.js";
import { h, reconcile } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { about, live } from "../lib/live.js";
import { sandboxLink } from "../lib/route.js";
import { oneLine } from "../lib/text.js";
import { numbered } from "../parts/diff.js";
import { button, empty, Pager, table } from "../parts/widgets.js";
/** @import { Entry, Results } from "../lib/types.d.ts" */

const PREVIEW_BYTES = 256 * 1024;

/**
 * @param {string} sandbox
 * @param {"folder" | "file"} kind
 * @param {string} path
 * @param {string} label
 */
const pathLink = (sandbox, kind, path, label) =>
  h("a", { href: sandboxLink(sandbox, { tab: "files", [kind]: path }) }, oneLine(label));

/**
 * @param {string} sandbox
 * @param {string} path
 */
function crumbs(sandbox, path) {
  const root = path.startsWith("/") ? "/" : "";
  const names = path.split("/").filter((name) => name !== "" && name !== ".");
  return h("nav", { className: "grow", ariaLabel: "Path" },
    pathLink(sandbox, "folder", root || ".", root ? "root" : "project"),
    names.flatMap((name, i) => [" / ",
      i === names.length - 1 ? oneLine(name) : pathLink(sandbox, "folder", root + names.slice(0, i + 1).join("/"), name)]));
}

/**
 * @param {string} sandbox
 * @param {Entry} entry
 */
function entryRow(sandbox, { path, type, target, size: bytes }) {
  const name = path.replace(/^.*\//s, "");
  return h("tr", {},
    h("td", {}, h("code", {}, type === "folder" ? pathLink(sandbox, "folder", path, `${name}/`) : pathLink(sandbox, "file", path, name),
      target && h("span", "quiet", ` → ${oneLine(target)}`))),
    h("td", "quiet", bytes === undefined ? type : size(bytes)));
}

/**
 * @param {AbortSignal} signal
 * @param {string} sandbox
 * @param {string} path
 */
function folder(signal, sandbox, path) {
  const rows = h("tbody");
  const pager = new Pager(200, () => reload());
  const { trouble, reload } = live(signal, about(sandbox, "step"), async () => {
    const { offset } = pager;
    const { entries, next_offset } = await call("list_files", { sandbox, path, ignored: true, offset, limit: pager.size });
    reconcile(rows, entries, (entry) => entryRow(sandbox, entry));
    pager.update(entries.length, next_offset ? undefined : offset + entries.length);
  });
  const otherRoot = path.startsWith("/") ? pathLink(sandbox, "folder", ".", "The project") : pathLink(sandbox, "folder", "/", "All files");
  return [h("div", "row", crumbs(sandbox, path), otherRoot), trouble, pager.element, table(["Name", "Size"], rows)];
}

/** @param {Results["read_file"]} read */
function preview({ content, size: bytes, truncated }) {
  if (bytes === 0 || content.includes("\0")) return empty(bytes === 0 ? "It is empty." : `A binary file of ${size(bytes)}.`);
  const lines = content.replace(/\n$/, "").split("\n").map((text, i) => ({ kind: "", text, after: i + 1 }));
  return h("div", {}, truncated && h("p", "notice warn", `Only the start of ${size(bytes)} is shown.`), numbered(lines));
}

/**
 * @param {AbortSignal} signal
 * @param {string} sandbox
 * @param {string} path
 */
function file(signal, sandbox, path) {
  const card = h("div", "card");
  const { trouble } = live(signal, about(sandbox, "step"), async () =>
    reconcile(card, [await call("read_file", { sandbox, path, max_bytes: PREVIEW_BYTES })], preview));
  return [h("div", "row", crumbs(sandbox, path), button("Download", () => download(sandbox, path))), trouble, card];
}

/** @type {import("./sandbox.js").Tab} */
export function files(signal, sandbox, query) {
  const path = query.get("file");
  return path ? file(signal, sandbox, path) : folder(signal, sandbox, query.get("folder") ?? ".");
}
