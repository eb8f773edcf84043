// Apply, undo and fork, each after showing what it will do.
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { nameOf } from "../lib/roster.js";
import { sandboxLink } from "../lib/route.js";
import { confirmAction } from "./confirm.js";
import { changeList } from "./diff.js";
import { findings, notes, toast } from "./notices.js";
import { checkbox } from "./widgets.js";
/** @import { Finding, Sandbox } from "../lib/types.d.ts" */

/** @param {Finding[]} hooks */
export function hookConsent(hooks = []) {
  const { box, element } = checkbox("Write these too");
  const warning = hooks.length > 0 &&
    h("div", "notice warn stack tight", h("p", {}, "Your machine would act on these without asking:"), findings(hooks), element);
  return { warning, given: () => box.checked || undefined };
}

/** @param {Sandbox} sandbox */
export async function offerApply({ id, name, project }) {
  const diff = await call("sandbox_diff", { sandbox: id, format: "name_status", limit: 200 });
  if (diff.total === 0 && !diff.notes?.length) return toast(`${name} has nothing to apply.`);
  const hooks = hookConsent(diff.hooks);
  confirmAction(`Apply ${name} to your project?`, [
    h("p", {}, `This writes ${counted(diff.total, "change")} to `, h("code", {}, project), ". On a conflict it writes none."),
    changeList(diff.changed, diff.total), notes(diff.notes), hooks.warning,
  ], "Apply", async () => {
    await call("sandbox_apply", { sandbox: id, step: diff.step, expect: diff.expect, allow_hooks: hooks.given() });
    return `Applied ${counted(diff.total, "change")}.`;
  });
}

/**
 * @param {string} sandbox
 * @param {number} step
 */
export async function offerUndo(sandbox, step) {
  const { steps, total } = await call("sandbox_log", { sandbox, offset: step - 1, limit: 50 });
  const count = total - step + 1;
  confirmAction(`Undo step ${step}${count > 1 ? ` and the ${counted(count - 1, "step")} after it` : ""}?`, [
    h("p", {}, `The files of ${nameOf(sandbox)} return to just before step ${step}, and whatever runs in it ends. `,
      "Your project is not touched, and the undo can be undone. This goes back past:"),
    h("ol", "paths stack tight", steps.map((each) =>
      h("li", {}, h("p", "clip", h("b", {}, `${each.step} `), h("code", {}, each.command)), changeList(each.changed, each.total)))),
    count > steps.length && h("p", "quiet", `and ${counted(count - steps.length, "more step")}`),
  ], "Undo", async () => [`Undid step ${step}`, ...(await call("sandbox_undo", { sandbox, step })).notes].join("; "));
}

/**
 * @param {string} sandbox
 * @param {number} [step]
 */
export function offerFork(sandbox, step) {
  const name = h("input", { className: "grow", placeholder: "Leave empty to have one made up" });
  confirmAction(`Fork ${nameOf(sandbox)}`, [
    h("p", {}, `The new sandbox begins with the files as they ${step ? `were after step ${step}` : "are now"}, and with no processes.`),
    h("label", {}, "Name", name),
  ], "Fork", async () => {
    await call("sandbox_fork", { sandbox, step, child: name.value || undefined });
    location.hash = sandboxLink(sandbox, { tab: "forks" });
    return `Forked ${nameOf(sandbox)}.`;
  });
}
