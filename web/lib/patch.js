// Reads a patch in git's format.

/** @typedef {{ kind: string, text: string, before?: number, after?: number }} Line */

/** @type {Record<string, string>} */
const ESCAPES = { a: "\x07", b: "\b", t: "\t", n: "\n", v: "\v", f: "\f", r: "\r" };

/** @param {string} quoted a C string without its quotes */
function unquote(quoted) {
  const bytes = quoted.replace(/\\([0-7]{3}|.)/g, (_, code) =>
    code.length === 3 ? String.fromCharCode(parseInt(code, 8)) : (ESCAPES[code] ?? code));
  return new TextDecoder().decode(Uint8Array.from(bytes, (byte) => byte.charCodeAt(0)));
}

/** @param {string} names `a/PATH b/PATH`; forkpen writes no renames */
function pathOf(names) {
  const name = names.slice((names.length + 1) / 2);
  return (name.startsWith('"') ? unquote(name.slice(1, -1)) : name).slice("b/".length);
}

/**
 * Each path's lines. Those of a file begin with a mark, so none can pass for a header.
 * @param {string} patch
 */
export function parsePatch(patch) {
  /** @type {Map<string, Line[]>} */
  const files = new Map();
  /** @type {Line[]} */
  let lines = [];
  let before = 0, after = 0, inHunk = false;
  for (const text of patch.split("\n")) {
    const hunk = /^@@ -(\d+)\S* \+(\d+)/.exec(text);
    if (text.startsWith("diff --git ")) {
      const path = pathOf(text.slice("diff --git ".length));
      files.set(path, (lines = files.get(path) ?? []));
      inHunk = false;
    } else if (hunk) {
      [before, after, inHunk] = [Number(hunk[1]), Number(hunk[2]), true];
      lines.push({ kind: "hunk", text });
    } else if (inHunk && text[0] === "+") {
      lines.push({ kind: "added", text, after: after++ });
    } else if (inHunk && text[0] === "-") {
      lines.push({ kind: "removed", text, before: before++ });
    } else if (inHunk && text[0] === " ") {
      lines.push({ kind: "", text, before: before++, after: after++ });
    } else if (!/^(index |--- |\+\+\+ |\w+ file mode 100644|$)/.test(text)) {
      lines.push({ kind: "quiet", text });
    }
  }
  return files;
}
