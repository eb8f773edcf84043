// Usage over the last two minutes.
import { fill, h } from "../lib/dom.js";
import { number, size } from "../lib/format.js";
/** @import { Amounts } from "../lib/types.d.ts" */

const WINDOW_MS = 120_000;
const POLL_MS = { busy: 2000, waiting: 6000, off: 20_000 };

/** @type {{ key: keyof Amounts, label: string, format: (amount: number) => string, least: number }[]} */
export const RESOURCES = [
  { key: "cpus", label: "CPUs", format: (amount) => `${Number(amount.toFixed(2))}`, least: 1 },
  { key: "memory", label: "Memory", format: size, least: 16 << 20 },
  { key: "pids", label: "Processes", format: number, least: 8 },
  { key: "disk", label: "Disk", format: size, least: 1 << 20 },
];

/** @param {Amounts} usage */
export const pollDelay = ({ cpus, pids }) => POLL_MS[cpus > 0 ? "busy" : pids > 0 ? "waiting" : "off"];

/** @type {Map<string, { time: number, usage: Amounts }[]>} */
const histories = new Map();

/**
 * @param {string} tag
 * @param {Record<string, string>} attributes
 */
function shape(tag, attributes) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** @param {number[][]} points each from 0 to 1 in both directions */
function sparkline(points) {
  const line = points.map(([x, y]) => `${x},${0.97 - 0.8 * y}`).join(" ");
  const svg = shape("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", "aria-hidden": "true" });
  svg.append(shape("polygon", { points: `0,1 ${line} 1,1` }), shape("polyline", { points: line }));
  return svg;
}

/**
 * Adds a reading to those of `subject`, and draws them across the whole width.
 * @param {Element} parent
 * @param {string} subject
 * @param {Amounts} usage
 * @param {Partial<Amounts>} limits
 */
export function plot(parent, subject, usage, limits = {}) {
  const now = Date.now();
  for (const [key, old] of histories) if (old.every(({ time }) => time < now - WINDOW_MS)) histories.delete(key);
  const earlier = histories.get(subject)?.filter(({ time }) => time > now - WINDOW_MS && time < now);
  const history = [...(earlier?.length ? earlier : [{ time: now - 1, usage }]), { time: now, usage }];
  histories.set(subject, history);
  const start = history[0].time;
  fill(parent, RESOURCES.map(({ key, label, format, least }) => {
    const top = Math.max(least, ...history.map((reading) => reading.usage[key]));
    const limit = limits[key];
    return h("figure", "card",
      h("figcaption", {}, h("h3", {}, label), h("strong", {}, format(usage[key])), limit ? h("small", "quiet", ` of ${format(limit)}`) : null),
      sparkline(history.map((reading) => [(reading.time - start) / (now - start), reading.usage[key] / top])));
  }));
}
