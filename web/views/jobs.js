// A sandbox's jobs, with their logs.
import { call } from "../lib/api.js";
import { fill, h, reconcile } from "../lib/dom.js";
import { about, live } from "../lib/live.js";
import { confirmAction } from "../parts/confirm.js";
import { jobOutput } from "../parts/output.js";
import { badge, button, empty, failureBadge, fold, Pager, when } from "../parts/widgets.js";
/** @import { Job } from "../lib/types.d.ts" */

/** @param {Job} job */
const offerKill = ({ job_id, command }) =>
  confirmAction("End this job, and all that it started?", [h("pre", "output", command)], "End it", async () => {
    await call("job_kill", { job_id });
    return "Ended the job.";
  });

/**
 * @param {AbortSignal} signal
 * @param {Job} job
 * @param {boolean} open
 */
const jobRow = (signal, job, open) =>
  fold([h("code", "grow clip", job.command), h("span", "outcome"), when(job.created)], (closed) =>
    h("div", "padded stack tight", jobOutput(closed, job.job_id),
      h("div", "row", h("code", "quiet grow", job.job_id), button("End…", () => offerKill(job), "kill"))),
  { signal, open });

/** @type {import("./sandbox.js").Tab} */
export function jobs(signal, sandbox) {
  const list = h("div", "stack tight");
  const none = h("div");
  const pager = new Pager(50, () => reload());
  const { trouble, reload } = live(signal, about(sandbox, "job"), async () => {
    const { offset, size } = pager;
    const page = await call("job_list", { sandbox, offset, limit: size });
    const isFirst = list.childElementCount === 0;
    reconcile(list, page.jobs, (job, i) => jobRow(signal, job, isFirst && i === 0), (job) => job.job_id);
    // In place, so that a log stays open when its job ends.
    page.jobs.forEach(({ state, exit_code }, i) => {
      fill(list.children[i].getElementsByClassName("outcome")[0], badge(state), " ", failureBadge(exit_code));
      list.children[i].classList.toggle("ended", state !== "running");
    });
    fill(none, page.jobs.length === 0 && empty("No job. ", h("code", {}, "forkpen exec --detach"), " starts one."));
    pager.update(page.jobs.length, page.next_offset ? undefined : offset + page.jobs.length);
  });
  return [trouble, pager.element, list, none];
}
