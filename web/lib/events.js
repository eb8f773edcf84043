// The server's events. A hidden tab holds no connection, and catches up through a `gap`.
import { request } from "./api.js";
/** @import { ServerEvent } from "./types.d.ts" */

const RETRY_MS = 2000;

/** @type {Set<(event: ServerEvent) => void>} */
const listeners = new Set();

/**
 * @param {AbortSignal} signal
 * @param {(event: ServerEvent) => void} listener
 */
export function onEvent(signal, listener) {
  if (signal.aborted) return;
  listeners.add(listener);
  signal.addEventListener("abort", () => listeners.delete(listener));
}

/** @param {ServerEvent} event */
const announce = (event) => listeners.forEach((listener) => listener(event));

/** @param {ReadableStream<BufferSource>} body */
async function relay(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  let pending = "";
  for (let read = await reader.read(); !read.done; read = await reader.read()) {
    const messages = (pending + read.value).split("\n\n");
    pending = messages.pop() ?? "";
    for (const message of messages) {
      const [, type, data] = /(?:^|\n)event: (\w+)\ndata: ([^\n]*)/.exec(message) ?? [];
      if (type) announce({ ...JSON.parse(data), type });
    }
  }
}

/**
 * @param {AbortSignal} signal
 * @param {(connected: boolean) => void} report
 */
export async function listen(signal, report) {
  while (!signal.aborted) {
    if (document.hidden) await new Promise((shown) => document.addEventListener("visibilitychange", shown, { once: true }));
    const hidden = new AbortController();
    document.addEventListener("visibilitychange", () => hidden.abort(), { signal: hidden.signal });
    try {
      const { body } = await request("events", { signal: AbortSignal.any([signal, hidden.signal]) });
      report(true);
      announce({ type: "gap" });
      if (body) await relay(body);
    } catch {
      // However it ended, the remedy is to connect again.
    }
    if (hidden.signal.aborted) continue;
    hidden.abort();
    report(false);
    await new Promise((later) => setTimeout(later, RETRY_MS));
  }
}
