// Every sandbox that the token reaches, read once for all the views.
import { call } from "./api.js";
import { live } from "./live.js";
/** @import { Sandbox } from "./types.d.ts" */

/** @type {Sandbox[] | undefined} */
let everyone;
const changes = new EventTarget();

/** @param {AbortSignal} signal */
export function keepRoster(signal) {
  everyone = undefined;
  return live(signal, ({ type }) => type === "sandbox" || type === "step", async () => {
    /** @type {Map<string, Sandbox>} */
    const found = new Map();
    for (let offset = /** @type {number | undefined} */ (0); offset !== undefined; ) {
      const page = await call("sandbox_list", { offset, limit: 1000, brief: true });
      for (const sandbox of page.sandboxes) found.set(sandbox.id, sandbox);
      offset = page.next_offset;
    }
    everyone = [...found.values()];
    changes.dispatchEvent(new Event("change"));
  });
}

/**
 * @param {AbortSignal} signal
 * @param {(newestFirst: Sandbox[]) => void} show
 */
export function onRoster(signal, show) {
  const update = () => everyone && show(everyone);
  changes.addEventListener("change", update, { signal });
  update();
}

/** @param {string} id */
export const nameOf = (id) => everyone?.find((sandbox) => sandbox.id === id)?.name ?? id;
