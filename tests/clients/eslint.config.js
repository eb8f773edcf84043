// For web/. `./dev lint` copies it next to the installed packages.
import js from "@eslint/js";
import globals from "globals";

const PARSERS_OF_HTML = ["innerHTML", "outerHTML", "insertAdjacentHTML", "setHTMLUnsafe", "srcdoc"];

export default [
  js.configs.recommended,
  {
    languageOptions: { globals: globals.browser },
    rules: {
      eqeqeq: "error",
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-restricted-properties": ["error", ...PARSERS_OF_HTML.map((property) => ({ property }))],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
];
