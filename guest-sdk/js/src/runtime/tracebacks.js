// Makes every error's `stack` name the author's files and lines, and the console print it.

import { rewriteStack } from "./frames.js";

/** @type {import("./frames.js").LineTable | undefined} */
let table;

const original = /** @type {PropertyDescriptor} */ (Object.getOwnPropertyDescriptor(Error.prototype, "stack"));

Object.defineProperty(Error.prototype, "stack", {
  ...original,
  get() {
    // The driver puts the table on the bundle's first line, as text, so that it costs nothing until it is needed.
    const known = (table ??= JSON.parse(Reflect.get(globalThis, "catteryLineTable")));
    return rewriteStack(original.get?.call(this) ?? "", known);
  },
});

for (const name of /** @type {const} */ (["debug", "error", "info", "log", "warn"])) {
  const print = console[name];
  console[name] = (...values) => print(...values.map((value) => (value instanceof Error ? render(value) : value)));
}

/**
 * An error with its stack and its causes.
 * @param {unknown} error
 */
export function render(error) {
  const chain = new Set([error]);
  for (const link of chain) {
    if (link instanceof Error && link.cause !== undefined) chain.add(link.cause);
  }
  const texts = [...chain].map((link) => (link instanceof Error ? `${link}\n${link.stack}`.trim() : summary(link)));
  return texts.join("\nCaused by: ");
}

/**
 * An error and the last line of the project that it passed.
 * @param {unknown} error
 */
export function headline(error) {
  const frames = error instanceof Error ? String(error.stack).split("\n") : [];
  const own = frames.find((frame) => !frame.includes("node_modules/")) ?? "";
  const place = (/\((.+)\)$/.exec(own) ?? /at (.+)$/.exec(own))?.[1];
  return place ? `${summary(error)} (${place})` : summary(error);
}

/** @param {unknown} thrown */
function summary(thrown) {
  if (thrown instanceof Error) return String(thrown);
  try {
    return `uncaught ${JSON.stringify(thrown)}`;
  } catch {
    return `uncaught ${typeof thrown}`;
  }
}
