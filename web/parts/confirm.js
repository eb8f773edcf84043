// Says what an action will do, does it, and stays open with the reason if it fails.
import { fill, h } from "../lib/dom.js";
import { problem, toast } from "./notices.js";
import { button } from "./widgets.js";
/** @import { Child } from "../lib/dom.js" */

/**
 * @param {string} title
 * @param {Child[]} explanation
 * @param {string} verb
 * @param {() => Promise<string>} act gives what to say when it is done
 */
export function confirmAction(title, explanation, verb, act) {
  const dialog = h("dialog");
  const trouble = h("div");
  const go = h("button", "primary", verb);
  const form = h("form", "stack", h("h2", { id: "question" }, title), ...explanation, trouble,
    h("div", "row", h("span", "grow"), button("Cancel", () => dialog.close()), go));
  dialog.append(form);
  dialog.onclose = () => dialog.remove();
  dialog.setAttribute("aria-labelledby", "question");
  form.onsubmit = async (event) => {
    event.preventDefault();
    if (go.ariaDisabled) return;
    go.ariaDisabled = "true";
    try {
      toast(await act());
      dialog.close();
    } catch (error) {
      if (dialog.open) fill(trouble, problem(error));
      else toast(problem(error));
    }
    go.ariaDisabled = null;
  };
  document.body.append(dialog);
  dialog.showModal();
}
