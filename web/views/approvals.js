// The requests that wait for an answer.
import { call } from "../lib/api.js";
import { fill, h, reconcile } from "../lib/dom.js";
import { clock, counted } from "../lib/format.js";
import { live } from "../lib/live.js";
import { link } from "../lib/route.js";
import { hookConsent } from "../parts/actions.js";
import { confirmAction } from "../parts/confirm.js";
import { changeList, storedDiff } from "../parts/diff.js";
import { storedOutput } from "../parts/output.js";
import { badge, button, checkbox, empty, fold, when } from "../parts/widgets.js";
/** @import { Child } from "../lib/dom.js" */
/** @import { Approval, ServerEvent } from "../lib/types.d.ts" */

/** @param {ServerEvent} event */
const isApproval = ({ type }) => type === "approval";

/** @param {Approval} request */
const titleOf = ({ kind, subject, sandbox }) => (kind === "apply" ? `apply ${sandbox}` : subject);

/** @param {Approval} request */
function consequence({ kind, total = 0, realm, sandbox }) {
  if (kind === "apply") return [`This writes ${counted(total, "change")} to `, h("code", {}, realm), " now. On a conflict it writes none."];
  if (kind === "review") return `The files that it left become those of ${sandbox}, and whatever runs there ends. Nothing runs again.`;
  return "The call runs once, with exactly the arguments shown.";
}

/** @param {Approval} request */
function offerApproval(request) {
  const hooks = hookConsent(request.hooks);
  const always = checkbox("Also allow these from now on, in this project:");
  confirmAction("Approve this request?", [
    h("pre", "output", titleOf(request)), h("p", {}, consequence(request)),
    request.changed && changeList(request.changed, request.total ?? 0), hooks.warning,
    request.always && [always.element, h("pre", "output", request.always.join("\n"))],
  ], "Approve", async () => {
    await call("approval_approve", { approval_id: request.id, always: always.box.checked, allow_hooks: hooks.given() });
    return "Approved.";
  });
}

/** @param {Approval} request */
function offerDenial(request) {
  const reason = h("input", { className: "grow", placeholder: "For the agent to read" });
  confirmAction("Deny this request?", [h("pre", "output", titleOf(request)), h("label", {}, "Reason", reason)], "Deny", async () => {
    await call("approval_deny", { approval_id: request.id, reason: reason.value || undefined });
    return "Denied.";
  });
}

/** @param {Approval} request */
function details(request) {
  const { sandbox, args = {} } = request;
  /** @type {[string, Child][]} */
  const fields = [
    ["Asked because", request.why],
    ["Sandbox", sandbox && h("a", { href: link("sandbox", { name: sandbox }) }, sandbox)],
    ["Project", request.realm && h("code", {}, request.realm)],
    ["Expires", clock(request.expires)],
    ["Exit status", request.exit_code?.toString()],
  ];
  for (const [name, value] of Object.entries(args))
    fields.push([name, h("pre", {}, typeof value === "string" ? value : JSON.stringify(value))]);
  return h("div", "padded stack",
    h("dl", {}, fields.flatMap(([name, value]) => (value ? [h("dt", {}, name), h("dd", {}, value)] : []))),
    storedOutput(request), request.changed && storedDiff(request),
    h("div", "row", button("Approve…", () => offerApproval(request), "primary"), button("Deny…", () => offerDenial(request))));
}

/** @param {AbortSignal} signal */
export function approvals(signal) {
  const list = h("div", "stack tight");
  const remark = h("div");
  const { trouble } = live(signal, isApproval, async () => {
    const waiting = await call("approval_list");
    reconcile(list, waiting.approvals, (request, i) =>
      fold([badge(request.kind, "warn"), h("code", "grow clip", titleOf(request)), when(request.created)],
        async () => details(await call("approval_show", { approval_id: request.id })), { open: i === 0 }),
    ({ id }) => id);
    fill(remark, waiting.approvals.length === 0 && empty("No request is waiting."),
      waiting.next_offset !== undefined && empty("More wait behind these."));
  });
  return [h("h1", {}, "Approvals"), trouble, list, remark];
}

/** @param {AbortSignal} signal */
export function approvalCount(signal) {
  const count = badge("", "warn");
  live(signal, isApproval, async () => {
    const { length } = (await call("approval_list")).approvals;
    fill(count, length > 0 && `${length}`);
    document.title = length > 0 ? `(${length}) forkpen` : "forkpen";
  });
  return count;
}
