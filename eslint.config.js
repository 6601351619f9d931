import js from "@eslint/js";
import { defineConfig, globalIgnores } from "eslint/config";
import globals from "globals";

const page = "host/web/**/*.js";
const markup = "Build DOM nodes, so that text stays text.";

export default defineConfig(
  globalIgnores(["**/target/", "**/.venv/", "**/.cattery/", "data/", "plugins/"]),
  js.configs.recommended,
  {
    rules: {
      eqeqeq: ["error", "always", { null: "ignore" }],
      "no-eval": "error",
      "no-implied-eval": "error",
      "no-unused-vars": ["error", { argsIgnorePattern: "^_", ignoreRestSiblings: true }],
      "no-var": "error",
      "prefer-const": "error",
    },
  },
  { ignores: [page], languageOptions: { globals: globals.node } },
  // The tests and the benchmark hand functions to the browser.
  { files: [page, "tests/browser/**/*.js", "bench/page.mjs"], languageOptions: { globals: globals.browser } },
  {
    files: [page],
    rules: {
      "no-restricted-properties": [
        "error",
        ...["innerHTML", "outerHTML", "insertAdjacentHTML", "srcdoc"].map((property) => ({
          property,
          message: markup,
        })),
      ],
    },
  },
);
