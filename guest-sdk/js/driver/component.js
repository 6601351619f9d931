// Turns the bundle into a component, with a world that imports only what the bundle does.

import { cpSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { BUNDLE, rewriteStack } from "../src/runtime/frames.js";
import { BuildError, SCRATCH, WIT } from "./project.js";
import { mendSplicer } from "./splicer.js";

/** The versions of the ABI, and of the WASI interfaces whose WIT the pinned jco carries. */
export function interfaceVersions() {
  const [, cattery] = /^package cattery:plugin@(.+);/m.exec(readFileSync(join(WIT, "plugin.wit"), "utf8")) ?? [];
  return { cattery, wasi: "0.2.12" };
}

/**
 * @param {string} tools
 * @param {Awaited<ReturnType<typeof import("./bundle.js").bundle>>} bundled
 * @param {Record<string, string>} versions
 */
export async function makeComponent(tools, { code, interfaces, usesFetch, table }, versions) {
  const alliance = join(tools, "node_modules/@bytecodealliance");
  const load = (/** @type {string} */ path) => import(pathToFileURL(join(alliance, path)).href);

  const wit = join(SCRATCH, "wit");
  rmSync(wit, { recursive: true, force: true });
  cpSync(join(alliance, "jco/lib/wit/builtin", versions.wasi), join(wit, "deps"), { recursive: true });
  cpSync(WIT, join(wit, "deps/cattery"), { recursive: true });
  const items = [...interfaces.map((name) => `import ${name};`), `export cattery:plugin/handlers@${versions.cattery};`];
  writeFileSync(join(wit, "world.wit"), `package cattery:guest;\nworld guest {\n${items.join("\n")}\n}\n`);

  const sourcePath = join(SCRATCH, BUNDLE);
  writeFileSync(sourcePath, code);

  // componentize-js reads the WIT through this shim, which starts with no folder open.
  const { _setPreopens } = await load("preview2-shim/dist/nodejs/filesystem.js");
  const { maybeWindowsPath } = await load("componentize-js/src/platform.js");
  _setPreopens({ [maybeWindowsPath(wit)]: wit });
  mendSplicer((await load("componentize-js/lib/spidermonkey-embedding-splicer.js")).splicer);
  const { componentize } = await load("componentize-js/src/componentize.js");
  const disableFeatures = usesFetch ? ["fetch-event"] : ["fetch-event", "http"];
  try {
    return (await componentize({ sourcePath, witPath: wit, worldName: "guest", disableFeatures })).component;
  } catch (error) {
    throw new BuildError(explain(/** @type {Error} */ (error).message, table));
  }
}

/**
 * @param {string} message
 * @param {import("../src/runtime/frames.js").LineTable} table
 */
function explain(message, table) {
  const called = /unknown imported function: '([^'@]+)/.exec(message)?.[1];
  if (called) {
    return `the top level of a module runs during the build, and cannot use ${called}; move that into a handler`;
  }
  const report = message.split("Exception while evaluating top-level script\n")[1];
  if (report === undefined) return message;
  // The engine repeats the error as a rejected promise, and puts the bundle's position before each line.
  const [error] = report.split(/\n(?:Additionally, some promises|\s*Stack:)/);
  const stack = report.split("Stack:\n").at(-1) ?? "";
  return `${error.replace(/^\S+\.js:\d+:\d+ /gm, "").trim()}\n${rewriteStack(stack, table)}`.trim();
}
