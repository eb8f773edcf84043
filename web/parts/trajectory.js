// Trajectories in columns, a row for each step. What all have in common is shown once.
import { h } from "../lib/dom.js";
import { badge, failureBadge } from "./widgets.js";
/** @import { Child } from "../lib/dom.js" */
/** @import { Attempt, Message, Trajectory } from "../lib/types.d.ts" */

/** @param {number} reward */
const rounded = (reward) => Number(reward.toFixed(3));

/** @param {Attempt} attempt */
export function rewardBadge({ reward, error }) {
  if (error) return badge("error", "bad");
  if (reward === null) return badge("no reward");
  return badge(`reward ${rounded(reward)}`, reward >= 1 ? "good" : "warn");
}

/**
 * A model may write anything where an object belongs.
 * @param {string} text
 * @returns {Record<string, unknown>}
 */
function membersOf(text) {
  try {
    const value = JSON.parse(text);
    return value?.constructor === Object ? value : { text };
  } catch {
    return { text };
  }
}

/** @param {string} text JSON, whose strings read better without their escapes */
function members(text) {
  const shown = Object.entries(membersOf(text)).filter(([name, value]) => value !== "" && name !== "exit_code");
  return shown.map(([name, value]) => h("div", {}, h("span", "quiet", name),
    h("pre", "output", typeof value === "string" ? value : JSON.stringify(value, null, 1))));
}

/**
 * The opening, and then each step, with no ids or times: equal parts are equal as JSON.
 * @param {Trajectory} trajectory
 */
function partsOf({ messages, steps }) {
  const results = new Map(messages.map((message) => [message.tool_call_id, message.content]));
  const spoken = messages.filter(({ role }) => role !== "tool");
  const opening = spoken.length - steps.length;
  return spoken.map((/** @type {Message} */ message, index) => ({
    title: index < opening ? message.role : `step ${index - opening + 1}`,
    reasoning: message.reasoning_content,
    text: message.content,
    calls: (message.tool_calls ?? []).map((call, n) => ({
      ...call.function, result: results.get(call.id) ?? "", changed: steps[index - opening]?.calls[n]?.changed ?? [],
    })),
  }));
}

/** @param {ReturnType<typeof partsOf>[number]} part */
const card = ({ title, reasoning, text, calls }) =>
  h("section", "card padded stack tight", h("b", {}, title),
    reasoning && h("pre", "quiet", reasoning), text && h("pre", {}, text),
    calls.map((call) => h("div", "stack tight",
      h("div", "row", badge(call.name, "accent"), failureBadge(Number(membersOf(call.result).exit_code)),
        call.changed.map(({ status, path }) => h("code", {}, badge(status), " ", path))),
      members(call.arguments), members(call.result))));

/** @param {Trajectory} trajectory */
const heading = (trajectory) =>
  h("div", "row", h("h2", {}, trajectory.id), rewardBadge(trajectory), badge(trajectory.stop_reason), trajectory.model && badge(trajectory.model));

/** @param {Trajectory} trajectory */
const verdict = ({ error, verifier }) =>
  (error || verifier) && h("section", "card padded stack tight",
    h("div", "row", h("b", {}, "grading"), failureBadge(verifier?.exit_code)),
    error && h("p", "notice bad", `In the ${error.stage}: ${error.message}`),
    verifier?.doubt && h("p", "notice warn",
      `The reward would be ${rounded(verifier.doubt.reward)} with what the agent installed, such as `, h("code", {}, verifier.doubt.path), "."),
    verifier?.restored?.map((path) => h("div", "row", badge("put back", "warn"), h("code", {}, path))),
    verifier?.output && h("pre", "output", verifier.output));

/** @param {Child[]} cells */
const columns = (cells) => h("div", "columns", cells.map((cell) => h("div", {}, cell)));

/** @param {Trajectory[]} trajectories */
export function sideBySide(trajectories) {
  const all = trajectories.map(partsOf);
  const rows = Array.from({ length: Math.max(...all.map((parts) => parts.length)) }, (_, index) => all.map((parts) => parts[index]));
  const differs = rows.findIndex((parts) => new Set(parts.map((part) => JSON.stringify(part))).size > 1);
  const shared = differs < 0 ? rows.length : differs;
  return [
    columns(trajectories.map(heading)),
    ...rows.slice(0, shared).map(([part]) => part && card(part)),
    differs >= 0 && h("p", "notice accent", "From here they differ."),
    ...rows.slice(shared).map((parts) => columns(parts.map((part) => part && card(part)))),
    columns(trajectories.map(verdict)),
  ];
}
