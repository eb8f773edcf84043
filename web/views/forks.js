// The tree of forks that a sandbox belongs to.
import { fill, h, reconcile } from "../lib/dom.js";
import { counted } from "../lib/format.js";
import { onRoster } from "../lib/roster.js";
import { sandboxLink } from "../lib/route.js";
import { badge, button, empty, navLink } from "../parts/widgets.js";
/** @import { Sandbox } from "../lib/types.d.ts" */

const SIBLINGS_AT_ONCE = 100;
const MOST_GENERATIONS = 40;

/** @typedef {{ sandbox: Sandbox, parent?: Branch, children: Branch[] }} Branch */

/**
 * Going from the oldest, no sandbox is taken for the parent that only got its name later.
 * @param {Sandbox[]} newestFirst
 */
function branchesOf(newestFirst) {
  /** @type {Map<string, Branch>} */
  const branches = new Map();
  for (const sandbox of newestFirst.toReversed()) {
    const parent = branches.get(/^\w+ ([^@]+)@/.exec(sandbox.origin ?? "")?.[1] ?? "");
    const branch = { sandbox, parent, children: [] };
    parent?.children.push(branch);
    branches.set(sandbox.name, branch);
  }
  return branches;
}

/**
 * @param {Branch} branch
 * @param {string} current
 * @param {number} depth
 * @returns {HTMLElement}
 */
function twig({ sandbox, children }, current, depth) {
  const { id, name, origin, state, steps, command } = sandbox;
  const list = h("ul");
  function extend() {
    const start = list.childElementCount;
    list.append(...children.slice(start, start + SIBLINGS_AT_ONCE).map((child) => twig(child, current, depth + 1)));
    more.hidden = list.childElementCount === children.length;
  }
  const more = button("More forks", extend);
  if (depth < MOST_GENERATIONS || children.length === 0) extend();
  return h("li", {},
    h("div", "row", navLink(sandboxLink(id, { tab: "forks" }), id === current, name),
      origin && badge(origin.replace(/^fork /, "from "), "accent"), state !== "ready" && badge(state), badge(counted(steps, "step")),
      steps > 0 && h("code", "quiet grow clip", command)),
    list, more);
}

/** @type {import("./sandbox.js").Tab} */
export function forks(signal, id) {
  const tree = h("ol", "tree card padded");
  const alone = h("div");
  onRoster(signal, (everyone) => {
    const own = everyone.find((sandbox) => sandbox.id === id);
    let root = own && branchesOf(everyone.filter(({ tenant }) => tenant === own.tenant)).get(own.name);
    for (let up = 1; root?.parent && up < MOST_GENERATIONS; up++) root = root.parent;
    const family = root ? [root] : [];
    for (const member of family) family.push(...member.children);
    reconcile(tree, family.slice(0, 1), (top) => twig(top, id, 0), () => family.map(({ sandbox }) => sandbox));
    fill(alone, family.length === 1 && empty("It has no forks. One can begin at any step."));
  });
  return [tree, alone];
}
