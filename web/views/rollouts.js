// The runs, one run's attempts, and a trajectory alone or beside another.
import { call } from "../lib/api.js";
import { fill, h } from "../lib/dom.js";
import { counted, number } from "../lib/format.js";
import { live } from "../lib/live.js";
import { link } from "../lib/route.js";
import { problem } from "../parts/notices.js";
import { rewardBadge, sideBySide } from "../parts/trajectory.js";
import { badge, empty, Pager, table, when } from "../parts/widgets.js";
/** @import { Attempt, ServerEvent, Summary } from "../lib/types.d.ts" */

/**
 * @param {Record<string, string>} query
 * @param {string} text
 */
const to = (query, text) => h("a", { href: link("rollouts", query) }, text);

/** @param {import("../lib/dom.js").Child[]} cells */
const row = (...cells) => h("tr", {}, cells.map((cell) => h("td", {}, cell)));

/** @param {AbortSignal} signal */
function runs(signal) {
  const list = h("div");
  /** @param {ServerEvent} event */
  const begins = (event) => event.type === "rollout" && !event.id;
  const { trouble } = live(signal, begins, async () => {
    const found = (await call("rollout_list")).runs;
    fill(list, found.length === 0
      ? empty("No rollout has run here. Start one with ", h("code", {}, "forkpen rollout"), ".")
      : table(["Folder", "Started"], h("tbody", {}, found.map(({ out, started }) => row(to({ out }, out), when(started))))));
  });
  const folder = h("input", { className: "grow", required: true, ariaLabel: "Another run's folder", placeholder: "Another run's folder" });
  const form = h("form", "row", folder, h("button", {}, "Open"));
  form.onsubmit = (event) => {
    event.preventDefault();
    location.hash = link("rollouts", { out: folder.value });
  };
  return [h("h1", {}, "Rollouts"), trouble, list, form];
}

/** @param {Summary} summary */
const figures = ({ attempts, tasks, errors, mean_reward, pass_at }) => [
  h("span", {}, `${counted(attempts, "attempt")} at ${counted(tasks, "task")}`),
  mean_reward !== null && badge(`mean reward ${mean_reward.toFixed(3)}`),
  ...Object.entries(pass_at).map(([k, chance]) => badge(`pass@${k} ${chance.toFixed(3)}`, "accent")),
  errors > 0 && badge(counted(errors, "error"), "bad"),
];

/**
 * @param {AbortSignal} signal
 * @param {Record<string, string>} place
 * @param {string | null} beside a trajectory that is waiting for another to be compared with
 */
function attempts(signal, place, beside) {
  const { out } = place;
  const summary = h("div", "row");
  const body = h("tbody");
  const pager = new Pager(100, () => reload());
  /** @param {Attempt} attempt */
  const entry = (attempt) => row(
    to({ out, id: attempt.id }, attempt.id), to({ out, task: attempt.task, ...(beside ? { beside } : {}) }, attempt.task),
    rewardBadge(attempt), attempt.stop_reason, number(attempt.step_count), number(attempt.usage.completion_tokens),
    beside ? beside !== attempt.id && to({ out, id: beside, beside: attempt.id }, `Compare with ${beside}`)
      : to({ out, task: attempt.task, beside: attempt.id }, "Compare…"));
  const { trouble, reload } = live(signal, (event) => event.type === "rollout" && event.out === out, async () => {
    const page = await call("rollout_show", { ...place, offset: pager.offset, limit: pager.size });
    const found = page.trajectories ?? [];
    fill(summary, page.summary && figures(page.summary));
    fill(body, found.map(entry));
    pager.update(found.length, page.next_offset === undefined ? pager.offset + found.length : undefined);
  });
  return [
    h("h1", {}, to({ out }, out), place.task && ` · ${place.task}`), trouble, summary,
    table(["Attempt", "Task", "Reward", "Stopped", "Steps", "Tokens written", ""], body), pager.element,
  ];
}

/**
 * @param {string} out
 * @param {string[]} ids
 */
function trajectories(out, ids) {
  const body = h("div", "stack", h("p", "quiet", "Loading…"));
  Promise.all(ids.map((id) => call("rollout_show", { out: `${out}/${id}` }))).then(
    (found) => fill(body, sideBySide(found.flatMap((each) => each.trajectory ?? []))),
    (error) => fill(body, problem(error)));
  return [h("h1", {}, to({ out }, out)), body];
}

/**
 * @param {AbortSignal} signal
 * @param {URLSearchParams} query
 */
export function rollouts(signal, query) {
  const out = query.get("out"), id = query.get("id"), task = query.get("task"), beside = query.get("beside");
  if (!out) return runs(signal);
  return id ? trajectories(out, beside ? [id, beside] : [id]) : attempts(signal, task ? { out, task } : { out }, beside);
}
