// Keeps a part of the page current with few calls, since each is a row in the ledger.
import { problem } from "../parts/notices.js";
import { fill, h } from "./dom.js";
import { onEvent } from "./events.js";
/** @import { ServerEvent } from "./types.d.ts" */

const LEAST_REST_MS = 400;
const REST_PER_WORK = 3;

/**
 * Runs `load` now, after the events that matter, and again after the delay that it returns, if any.
 * Runs never overlap, and the slower they are the rarer.
 * @param {AbortSignal} signal
 * @param {(event: ServerEvent) => boolean} matters
 * @param {() => Promise<number | void>} load
 * @returns `trouble` shows why the latest run failed; `reload` runs it without the rest
 */
export function live(signal, matters, load) {
  const trouble = h("div");
  let timer = 0, restUntil = 0, busy = false, stale = false, urgent = false;

  /** @param {number} delay */
  function schedule(delay) {
    clearTimeout(timer);
    timer = setTimeout(run, Math.max(delay, urgent ? 0 : restUntil - performance.now()));
  }

  async function run() {
    if (signal.aborted || document.hidden) return;
    const began = performance.now();
    [busy, stale, urgent] = [true, false, false];
    const delay = await load().then(
      (next) => (fill(trouble), next),
      (error) => fill(trouble, problem(error)));
    busy = false;
    restUntil = performance.now() + Math.max(LEAST_REST_MS, REST_PER_WORK * (performance.now() - began));
    if (stale) schedule(0);
    else if (typeof delay === "number") schedule(delay);
  }

  function refresh() {
    if (!busy && (!stale || urgent)) schedule(0);
    stale = true;
  }

  function reload() {
    urgent = true;
    refresh();
  }

  onEvent(signal, (event) => (event.type === "gap" ? reload() : matters(event) && refresh()));
  void run();
  return { trouble, reload };
}

/**
 * Matches a change of the sandbox's state, and its events of these types.
 * @param {string} sandbox
 * @param {string[]} types
 * @returns {(event: ServerEvent) => boolean}
 */
export const about = (sandbox, ...types) => (event) => event.sandbox_id === sandbox && ["sandbox", ...types].includes(event.type);
