// The timeline of a sandbox's steps, newest first.
import { call } from "../lib/api.js";
import { h, reconcile } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { about, live } from "../lib/live.js";
import { offerFork, offerUndo } from "../parts/actions.js";
import { pagedDiff } from "../parts/diff.js";
import { problem } from "../parts/notices.js";
import { jobOutput, storedOutput } from "../parts/output.js";
import { badge, button, empty, failureBadge, fold, Pager, when } from "../parts/widgets.js";
/** @import { Step } from "../lib/types.d.ts" */

/**
 * A step keeps no output of its own. A job has its log, and any other call its row in the ledger.
 * @param {AbortSignal} signal
 * @param {string} sandbox
 * @param {Step} step
 */
async function outputOf(signal, sandbox, { step, tool }) {
  if (tool !== "run" && tool !== "shell") return [];
  const job = (await call("job_list", { sandbox, limit: 1000 })).jobs.find((each) => each.step === step);
  if (job) return jobOutput(signal, job.job_id);
  const { rows } = await call("ledger_list", { sandbox, search: [`"step":${step},`, `"tool":"${tool}"`], no_reads: true });
  const result = rows.find((row) => row.tool === tool && row.result?.step === step)?.result;
  if (result?.stdout !== undefined) return storedOutput(result);
  return h("p", "quiet", result ? "Its output went straight to the caller, and was not kept." : "Its output is not among the ledger's recent rows.");
}

/**
 * @param {AbortSignal} signal
 * @param {string} sandbox
 * @param {Step} step
 * @param {boolean} open
 */
function stepRow(signal, sandbox, step, open) {
  const summary = [
    h("b", "quiet", `${step.step}`), h("code", "grow clip", step.command), failureBadge(step.exit_code),
    step.undone && badge("undone"), step.lost && badge("lost", "bad"),
    step.total > 0 && badge(counted(step.total, "file"), "accent"), when(step.time),
  ];
  return fold(summary, async (closed) =>
    h("div", "padded stack tight",
      step.overlapped && h("p", "quiet", "Other processes were running, and may have made some of these changes."),
      await outputOf(closed, sandbox, step).catch(problem),
      step.total > 0 && pagedDiff(closed, (page) =>
        call("sandbox_show", { sandbox, step: step.step, as_recorded: true, ...page }), () => false),
      h("div", "row",
        button("Undo…", () => offerUndo(sandbox, step.step)),
        button("Fork from here…", () => offerFork(sandbox, step.step)))),
  { signal, open, className: step.undone ? "undone" : "" });
}

/** @type {import("./sandbox.js").Tab} */
export function steps(signal, sandbox) {
  const list = h("div", "stack tight");
  const start = h("div");
  const pager = new Pager(25, () => reload());
  let isFirst = true;
  const { trouble, reload } = live(signal, about(sandbox, "step"), async () => {
    const { offset, size } = pager;
    const log = await call("sandbox_log", { sandbox, last: offset + size, limit: size, as_recorded: true });
    const page = log.steps.filter(({ step }) => step <= log.total - offset).reverse();
    reconcile(list, page, (step, i) => stepRow(signal, sandbox, step, isFirst && i === 0));
    isFirst = false;
    start.replaceChildren(log.total === 0 ? empty("No step yet. Each command and edit becomes one.") : "");
    pager.update(page.length, log.total);
  });
  return [trouble, pager.element, list, start];
}
