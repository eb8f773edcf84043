// `./dev lint` copies this next to the installed packages.
import js from "@eslint/js";
import globals from "globals";

const PARSERS_OF_HTML = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];
// The scripts of e2b/ run after its prelude, as one module.
const PRELUDE = ["assert", "e2b", "fails", "given", "interpreter", "output", "request", "Sandbox",
  "test", "until", "watching"];

export default [
  js.configs.recommended,
  {
    files: ["web/**", "tests/clients/dashboard.js"],
    languageOptions: { globals: globals.browser },
  },
  { ignores: ["web/**"], languageOptions: { globals: globals.node } },
  { files: ["src/code/drivers/node.js"], languageOptions: { sourceType: "commonjs" } },
  {
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-restricted-properties": ["error", ...PARSERS_OF_HTML.map((property) => ({ property }))],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  {
    files: ["tests/clients/dashboard.js"],
    rules: { "no-control-regex": "off", "no-restricted-properties": "off" },
  },
  {
    files: ["tests/clients/e2b/*"],
    ignores: ["**/prelude.mjs"],
    languageOptions: { globals: Object.fromEntries(PRELUDE.map((name) => [name, "readonly"])) },
  },
  { files: ["tests/clients/e2b/prelude.mjs"], rules: { "no-unused-vars": ["error", {
    varsIgnorePattern: `^(${PRELUDE.join("|")})$`,
  }] } },
];
