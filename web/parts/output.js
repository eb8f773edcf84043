// What commands printed.
import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { size } from "../lib/format.js";
import { live } from "../lib/live.js";
/** @import { Output } from "../lib/types.d.ts" */

const STREAMS = /** @type {const} */ (["stdout", "stderr"]);
const TAIL_BYTES = 128 * 1024;

/** @param {string} text */
const block = (text) => h("pre", { className: "output", tabIndex: 0 }, text);

/** @param {Output} output */
export const storedOutput = (output) =>
  STREAMS.flatMap((stream) => (output[stream] ? [h("h3", {}, stream), block(output[stream])] : []));

/**
 * @param {AbortSignal} signal
 * @param {string} job_id
 * @param {string} stream
 */
function tail(signal, job_id, stream) {
  const heading = h("h3");
  const text = block("");
  const element = h("div", { className: "stack tight", hidden: true }, heading, text);
  let total = 0;
  const { trouble } = live(signal, (event) => event.job_id === job_id, async () => {
    const read = () => call("job_output", { job_id, stream, offset: Math.max(total - TAIL_BYTES, 0), max_bytes: 2 * TAIL_BYTES });
    let from = total - TAIL_BYTES, piece = await read();
    total = piece.total_bytes;
    if (piece.next_offset < total) [from, piece] = [total - TAIL_BYTES, await read()];
    const follows = text.scrollTop + text.clientHeight >= text.scrollHeight - 4;
    element.hidden = total === 0 && stream === "stderr";
    fill(heading, stream, from > 0 && `, the end of ${size(total)}; \`forkpen logs ${job_id}\` prints more`);
    fill(text, piece.data.replaceAll("\r\n", "\n") || h("span", "quiet", "Nothing"));
    if (follows) text.scrollTop = text.scrollHeight;
  });
  return [trouble, element];
}

/**
 * @param {AbortSignal} signal
 * @param {string} job
 */
export const jobOutput = (signal, job) => STREAMS.flatMap((stream) => tail(signal, job, stream));
