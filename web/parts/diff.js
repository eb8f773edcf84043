// Coloured diffs, a page of files at a time.
import { h, reconcile } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { live } from "../lib/live.js";
import { parsePatch } from "../lib/patch.js";
import { oneLine } from "../lib/text.js";
import { notes } from "./notices.js";
import { badge, button, empty, fold, Pager } from "./widgets.js";
/** @import { Line } from "../lib/patch.js" */
/** @import { Args, Change, Patch, ServerEvent } from "../lib/types.d.ts" */

const FILES_PER_PAGE = 50;
const LINES_AT_ONCE = 400;
const LINES_OPEN = 2000;

/** @param {Change} change */
const title = ({ status, path }) => [badge(status), h("code", "grow", oneLine(path))];

/**
 * @param {Change[]} changes
 * @param {number} total
 */
export const changeList = (changes, total) =>
  h("ul", "paths", changes.map((change) => h("li", "row", title(change))),
    total > changes.length && h("li", "quiet", `and ${counted(total - changes.length, "more file")}`));

/** @param {Line[]} lines */
export function numbered(lines) {
  const element = h("div", "lines");
  let shown = 0;
  const more = button("", () => extend());
  function extend() {
    more.before(...lines.slice(shown, (shown += LINES_AT_ONCE)).map(({ kind, text, before, after }) =>
      h("div", kind, h("span", {}, `${before ?? ""}`), h("span", {}, `${after ?? ""}`), h("pre", {}, text))));
    more.textContent = `Show more (${counted(lines.length - shown, "line")} left)`;
    if (shown >= lines.length) more.remove();
  }
  element.append(more);
  extend();
  return element;
}

/**
 * The files of one answer, marking those whose lines it has only in part or not at all.
 * @param {Partial<Patch>} page
 */
function filesOf({ changed = [], patch = "", truncated }) {
  const parsed = parsePatch(patch);
  const cut = truncated && [...parsed.keys()].at(-1);
  const listed = new Set(changed.map(({ path }) => path));
  const unlisted = [...parsed.keys()].filter((path) => !listed.has(path)).map((path) => ({ status: "M", path }));
  let budget = LINES_OPEN;
  return [...changed, ...unlisted].map((change) => {
    const lines = parsed.get(change.path) ?? [];
    budget -= Math.min(lines.length, LINES_AT_ONCE);
    return { change, lines, isWhole: parsed.has(change.path) && change.path !== cut, open: budget > 0 && lines.length > 0 };
  });
}
/** @typedef {ReturnType<typeof filesOf>[number]} File */

/**
 * @param {File} file
 * @param {() => Promise<File | undefined>} [fetchAlone] for one that did not fit on its page
 */
function fileDiff(file, fetchAlone) {
  /** @param {string} kind */
  const count = (kind) => file.lines.filter((line) => line.kind === kind).length;
  const tally = file.isWhole
    ? [h("small", "good", `+${count("added")}`), h("small", "bad", `−${count("removed")}`)]
    : badge("not shown in full", "warn");
  return fold([title(file.change), tally], async () => {
    const { lines, isWhole } = (!file.isWhole && (await fetchAlone?.())) || file;
    return [numbered(lines), !isWhole && h("p", "notice warn", "Not all of this file's change is here. `forkpen diff` says more.")];
  }, { open: file.open, className: "file" });
}

/** @param {Partial<Patch>} whole a patch that has come in one piece */
export function storedDiff(whole) {
  const files = filesOf(whole);
  const list = h("div", "stack tight");
  const pager = new Pager(FILES_PER_PAGE, show);
  function show() {
    const page = files.slice(pager.offset, pager.offset + pager.size);
    reconcile(list, page, (file) => fileDiff(file));
    pager.update(page.length, files.length);
  }
  show();
  const isCut = whole.truncated || (whole.total ?? 0) > files.length;
  return h("div", "stack tight",
    isCut && h("p", "notice warn", "Not all is shown: a request holds 1,000 files and 1 MiB of patch."),
    notes(whole.notes), pager.element, list);
}

/**
 * @param {AbortSignal} signal
 * @param {(page: Args) => Promise<Patch>} fetchPage
 * @param {(event: ServerEvent) => boolean} matters
 */
export function pagedDiff(signal, fetchPage, matters) {
  const remarks = h("div", "stack tight");
  const list = h("div", "stack tight");
  const pager = new Pager(FILES_PER_PAGE, () => reload());
  const { trouble, reload } = live(signal, matters, async () => {
    const { offset } = pager;
    const page = await fetchPage({ offset, limit: pager.size, no_binary: true });
    remarks.replaceChildren(...notes(page.notes), ...(page.total ? [] : [empty("No file of the project is changed.")]));
    reconcile(list, filesOf(page), (file, i) => fileDiff(file, async () =>
      filesOf(await fetchPage({ offset: offset + i, limit: 1, no_binary: true }))
        .find(({ change }) => change.path === file.change.path)));
    pager.update(page.changed.length, page.total);
  });
  return h("div", "stack tight", trouble, remarks, pager.element, list);
}
