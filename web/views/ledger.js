// Searches the ledger. It reads only when asked, as each read is a new row.
import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { problem, toast } from "../parts/notices.js";
import { badge, button, checkbox, empty, fold, when } from "../parts/widgets.js";
/** @import { Args, Row } from "../lib/types.d.ts" */

/** @param {Row} row */
const entry = (row) =>
  fold([
    h("span", "quiet", number(row.seq)), h("b", {}, row.tool),
    h("code", "grow clip quiet", JSON.stringify(row.args).slice(0, 300)),
    row.error && badge(row.error.code, "bad"), badge(`${row.caller.role} · ${row.caller.front}`), when(row.time),
  ], () => h("pre", "padded", JSON.stringify(row, null, 2)));

/** @param {Args} filter */
function results(filter) {
  const list = h("div", "stack tight");
  const remark = h("div");
  /** @type {number | undefined} */
  let offset;
  async function extend() {
    if (older.ariaDisabled) return;
    older.ariaDisabled = "true";
    try {
      const page = await call("ledger_list", { ...filter, offset, limit: 50 });
      list.append(...page.rows.toReversed().map(entry));
      offset = page.next_offset;
      older.hidden = offset === undefined;
      fill(remark, list.childElementCount === 0 && empty(offset ? `Nothing matches after row ${number(offset)}.` : "Nothing matches."));
    } catch (error) {
      fill(remark, problem(error));
    }
    older.ariaDisabled = null;
  }
  const older = Object.assign(button("Look further back", extend), { hidden: true });
  void extend();
  return [list, remark, h("div", "row pager", older)];
}

export function ledger() {
  const words = h("input", { type: "search", className: "grow", ariaLabel: "Search the ledger", placeholder: "A tool, a sandbox, a path, some output…" });
  const reads = checkbox("Include calls that only read");
  const found = h("div", "stack");
  const search = () => fill(found, results({ search: words.value.match(/\S+/g), no_reads: !reads.box.checked }));
  const form = h("form", "row", words, reads.element, h("button", "primary", "Search"));
  form.onsubmit = (event) => {
    event.preventDefault();
    search();
  };
  reads.box.onchange = search;
  search();
  const verify = async () => toast(`The chain of ${counted((await call("ledger_verify")).rows, "row")} is whole.`);
  return [h("div", "row", h("h1", "grow", "Ledger"), button("Verify the chain", verify)), form, found];
}
