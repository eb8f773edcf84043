// All that a sandbox changed in the project, or in one path of it.
import { call } from "../lib/api.js";
import { h } from "../lib/dom.js";
import { about } from "../lib/live.js";
import { sandboxLink } from "../lib/route.js";
import { pagedDiff } from "../parts/diff.js";

/** @type {import("./sandbox.js").Tab} */
export function changes(signal, sandbox, query) {
  const path = query.get("path") ?? "";
  const input = h("input", { type: "search", className: "grow", value: path, ariaLabel: "Path", placeholder: "Only this file or folder" });
  const form = h("form", "row", input, h("button", {}, "Show"));
  form.onsubmit = (event) => {
    event.preventDefault();
    location.hash = sandboxLink(sandbox, { tab: "changes", path: input.value });
  };
  const paths = path ? [path] : undefined;
  // Only the first reading takes in what a job has written since the last step, as that is a step.
  let readings = 0;
  return [form, pagedDiff(signal,
    (page) => call("sandbox_diff", { sandbox, paths, as_recorded: readings++ > 0, ...page }), about(sandbox, "step"))];
}
