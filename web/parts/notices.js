// What went wrong, and what went well.
import { Refusal } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { oneLine } from "../lib/text.js";
/** @import { Finding } from "../lib/types.d.ts" */

const TOAST_MS = 6000;

/** @param {Finding[]} list */
export const findings = (list) =>
  h("ul", "paths", list.map(({ path, reason }) => h("li", {}, h("code", {}, oneLine(path)), `: ${reason}`)));

/** @param {unknown} error */
export function problem(error) {
  const failure = error instanceof Refusal ? error.failure : undefined;
  const paths = failure?.conflicts ?? failure?.hooks;
  return h("div", { className: "notice bad stack tight", role: "alert" },
    h("p", {}, error instanceof Error ? error.message : String(error)), paths && findings(paths));
}

/** @param {string[]} lines */
export const notes = (lines = []) => lines.map((line) => h("p", "quiet", line));

export const toastArea = h("div", { className: "toast card padded", role: "status" });
let timer = 0;

/** @param {string | Node} message */
export function toast(message) {
  fill(toastArea, message);
  clearTimeout(timer);
  timer = setTimeout(() => fill(toastArea), TOAST_MS);
}
