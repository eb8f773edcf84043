// Text from a sandbox, made unable to hide or reorder anything.

const UNSEEN = /((?:(?![\t\n])[\p{Cc}\p{Cf}\p{Cs}\p{Zl}\p{Zp}\p{Default_Ignorable_Code_Point}])+)/u;
const MOST_MARKED = 500;

/** @param {string} character */
function escaped(character) {
  const code = character.codePointAt(0) ?? 0;
  const digits = code.toString(16);
  return code < 0x80 ? `\\x${digits.padStart(2, "0")}` : `\\u{${digits}}`;
}

/**
 * Escapes are marked, so that they differ from a backslash that the text really has.
 * @param {string} text
 * @returns {(Node | string)[]}
 */
export function visible(text) {
  const pieces = text.split(UNSEEN).map((piece, i) => (i % 2 ? piece.replace(/./gsu, escaped) : piece));
  const marked = pieces.slice(0, MOST_MARKED).map((piece, i) =>
    i % 2 ? Object.assign(document.createElement("span"), { className: "escape", textContent: piece }) : piece);
  return [...marked, pieces.slice(MOST_MARKED).join("")].filter((piece) => piece !== "");
}

/**
 * For a name, in which a tab or a newline would pass for a space.
 * @param {string} name
 */
export const oneLine = (name) => name.replace(/[\t\n]/g, escaped);
