// For the page and its browser tests. scripts/lint passes it with --config, so paths are from the project's root.
"use strict";

const js = require("@eslint/js");
const globals = require("globals");

module.exports = [
  js.configs.recommended,
  { languageOptions: { sourceType: "commonjs", globals: globals.node } },
  // These hand functions to the page.
  { files: ["tests/browser/*.js"], languageOptions: { globals: globals.browser } },
  {
    files: ["scripts/weir/dashboard/page/*.js"],
    languageOptions: { sourceType: "script" },
    rules: {
      // The scripts share one scope, which only tsc sees whole.
      "no-undef": "off",
      "no-unused-vars": ["error", { vars: "local" }],
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML"].map((property) => ({ property, message: "Use render." })),
      ],
    },
  },
];
