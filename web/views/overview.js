// What all sandboxes use, and the busiest of them.
import { call } from "../lib/api.js";
import { fill, h, reconcile } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { live } from "../lib/live.js";
import { sandboxLink } from "../lib/route.js";
import { plot, pollDelay, RESOURCES } from "../parts/plots.js";
import { badge, empty, table } from "../parts/widgets.js";
/** @import { Usage } from "../lib/types.d.ts" */

/** @param {Usage} sandbox */
const blankRow = ({ id, name }) =>
  h("tr", {}, h("td", {}, h("a", { href: sandboxLink(id) }, name), h("span")), RESOURCES.map(() => h("td")));

/**
 * In place, so that a link keeps the focus while the numbers beside it move.
 * @param {HTMLTableRowElement} row
 * @param {Usage} sandbox
 */
function updateRow(row, { running, usage }) {
  fill(row.getElementsByTagName("span")[0], running && [" ", badge("running")]);
  RESOURCES.forEach(({ key, format }, i) => fill(row.cells[i + 1], format(usage[key])));
}

/** @param {AbortSignal} signal */
export function overview(signal) {
  const summary = h("p", "quiet");
  const plots = h("div", "plots");
  const rows = h("tbody");
  const busiest = h("div", { className: "stack", hidden: true },
    h("h2", {}, "Busiest"), table(["Sandbox", ...RESOURCES.map(({ label }) => label)], rows));
  const welcome = h("div", { hidden: true },
    empty("No sandbox yet. Run ", h("code", {}, "forkpen create work"), " in a project, and it appears here."));
  const { trouble } = live(signal, ({ type }) => type === "sandbox" || type === "job", async () => {
    const { count, running, usage, host, sandboxes } = await call("dashboard", { limit: 15 });
    fill(summary, `${counted(count, "sandbox", "sandboxes")}, ${number(running)} running`);
    plot(plots, "", usage, host);
    reconcile(rows, sandboxes, blankRow, ({ id }) => id);
    sandboxes.forEach((sandbox, i) => updateRow(rows.rows[i], sandbox));
    [busiest.hidden, welcome.hidden] = [count === 0, count > 0];
    return pollDelay(usage);
  });
  return [h("div", {}, h("h1", {}, "Overview"), summary), trouble, plots, busiest, welcome];
}
