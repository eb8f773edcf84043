// Small pieces that several views use.
import { fill, h } from "../lib/dom.js";
import { clock, number } from "../lib/format.js";
import { problem, toast } from "./notices.js";
/** @import { Child } from "../lib/dom.js" */

/** @type {Record<string, string>} */
const TONES = {
  ready: "good", running: "accent", starting: "warn", failed: "bad", interrupted: "warn", A: "good", M: "warn", D: "bad",
};

/** @param {string} text */
export const badge = (text, tone = TONES[text] ?? "quiet") => h("span", `badge ${tone}`, text);

/** @param {number | null | undefined} code */
export const failureBadge = (code) => (code ? badge(`exit ${code}`, "bad") : null);

/** @param {string} time */
export const when = (time) => h("time", { dateTime: time, title: time }, clock(time));

/** @param {Child[]} children */
export const empty = (...children) => h("p", "empty", ...children);

/**
 * @param {string} label
 * @param {() => unknown} act
 */
export function button(label, act, className = "") {
  const onclick = () => Promise.resolve().then(act).catch((error) => toast(problem(error)));
  return h("button", { type: "button", className, onclick }, label);
}

/** @param {string} label */
export function checkbox(label) {
  const box = h("input", { type: "checkbox" });
  return { box, element: h("label", {}, box, label) };
}

/**
 * @param {string} href
 * @param {boolean} isCurrent
 * @param {Child[]} children
 */
export const navLink = (href, isCurrent, ...children) => h("a", { href, ariaCurrent: `${isCurrent}` }, ...children);

/**
 * @param {string[]} headings
 * @param {Element} body
 */
export const table = (headings, body) =>
  h("div", "card", h("table", {}, h("thead", {}, h("tr", {}, headings.map((text) => h("th", {}, text)))), body));

/**
 * A row that opens, and makes its content only then.
 * @param {Child[]} summary
 * @param {(closed: AbortSignal) => Child | Promise<Child>} content
 * @param {{ open?: boolean, className?: string, signal?: AbortSignal }} options
 */
export function fold(summary, content, { open = false, className = "", signal } = {}) {
  const body = h("div");
  const details = h("details", { className: `card ${className}`, open }, h("summary", {}, ...summary), body);
  let opening = new AbortController();
  details.ontoggle = async () => {
    opening.abort();
    opening = new AbortController();
    const closed = AbortSignal.any([opening.signal, ...(signal ? [signal] : [])]);
    if (!details.open) return fill(body);
    fill(body, h("p", "padded quiet", "Loading…"));
    const made = await Promise.resolve(closed).then(content).catch(problem);
    if (!closed.aborted) fill(body, made);
  };
  return details;
}

export class Pager {
  offset = 0;
  #label = h("span", "quiet");
  #back = button("Previous", () => this.#turn(this.#back, -this.size));
  #on = button("Next", () => this.#turn(this.#on, this.size));
  element = h("div", { className: "row pager", hidden: true }, this.#back, this.#label, this.#on);

  /**
   * @param {number} size
   * @param {() => void} turned
   */
  constructor(size, turned) {
    this.size = size;
    this.turned = turned;
  }

  /**
   * @param {number} shown how many this page has
   * @param {number} [total] unknown if there are more, but not how many
   */
  update(shown, total) {
    if (shown === 0 && this.offset > 0) {
      this.offset = 0;
      return this.turned();
    }
    const end = this.offset + shown;
    fill(this.#label, `${number(this.offset + 1)}–${number(end)}`, total !== undefined && ` of ${number(total)}`);
    // Not `disabled`, which would drop the keyboard's focus.
    this.#back.ariaDisabled = `${this.offset === 0}`;
    this.#on.ariaDisabled = `${end === total}`;
    this.element.hidden = this.offset === 0 && end === total;
  }

  /**
   * @param {HTMLElement} pressed
   * @param {number} distance
   */
  #turn(pressed, distance) {
    if (pressed.ariaDisabled === "true") return;
    this.offset = Math.max(this.offset + distance, 0);
    this.turned();
  }
}
