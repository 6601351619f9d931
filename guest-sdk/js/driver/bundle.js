// Joins the plugin, its packages and the SDK into one module, and sees which interfaces that imports.

import { isBuiltin } from "node:module";
import { join } from "node:path";
import { BUNDLE } from "../src/runtime/frames.js";
import { lineTable } from "./line-table.js";
import { nativeOwner } from "./packages.js";
import { BuildError, SCRATCH, SDK } from "./project.js";

/** @typedef {any} Tool Part of a tool that is fetched at the first build, so its types are not at hand. */
/** @typedef {{ text: string, location?: { file: string } }} Message */

/**
 * `versions` maps `cattery` and `wasi` to the versions of their interfaces, which imports leave out.
 * @param {Tool} esbuild
 * @param {string} entry
 * @param {Record<string, string>} versions
 */
export async function bundle(esbuild, entry, versions) {
  const versioned = {
    name: "interfaces",
    /** @param {Tool} build */
    setup(build) {
      build.onResolve({ filter: /^(cattery|wasi):[\w-]+\/[\w-]+$/ }, (/** @type {{ path: string }} */ { path }) => ({
        path: `${path}@${versions[path.split(":")[0]]}`,
        external: true,
      }));
    },
  };
  const main = JSON.stringify(join(SDK, "src/runtime/main.js"));
  const options = {
    stdin: { contents: `export { handlers } from ${main}; import "./${entry}";`, resolveDir: process.cwd() },
    outfile: join(SCRATCH, BUNDLE),
    bundle: true,
    format: "esm",
    target: "es2023",
    platform: "browser",
    conditions: ["worker", "module"],
    alias: { cattery: join(SDK, "src/index.js") },
    // Marks each use of the global `fetch`, and no use of a local one.
    define: { fetch: "globalThis.fetch", global: "globalThis" },
    // Keeps the first line free for the line table.
    banner: { js: ";" },
    plugins: [versioned],
    sourcemap: "external",
    sourcesContent: false,
    legalComments: "eof",
    metafile: true,
    write: false,
    logLevel: "silent",
  };
  /** @type {{ outputFiles: Tool[], metafile: { outputs: Record<string, { imports: Tool[] }> }, warnings: Message[] }} */
  const { outputFiles, metafile, warnings } = await esbuild.build(options).catch(async (/** @type {Tool} */ failure) => {
    throw failure.errors ? await explain(esbuild, failure.errors) : failure;
  });
  for (const warning of await esbuild.formatMessages(warnings, { kind: "warning" })) console.error(warning.trimEnd());

  const code = outputFiles.find((file) => file.path.endsWith(".js")).text;
  const table = lineTable(JSON.parse(outputFiles.find((file) => file.path.endsWith(".js.map")).text));
  const imports = Object.values(metafile.outputs).flatMap((output) => output.imports.map(({ path }) => path));
  const usesFetch = /\b(globalThis|self)(\.fetch\b|\["fetch"\])/.test(code);
  // Without its interfaces, `fetch` would stop the engine.
  const firstLine = `${usesFetch ? "" : "delete globalThis.fetch; "}globalThis.catteryLineTable = `;
  return {
    code: firstLine + JSON.stringify(JSON.stringify(table)) + code,
    interfaces: [...new Set(imports)].filter((path) => /^(cattery|wasi):/.test(path)).sort(),
    usesFetch,
    table,
  };
}

/**
 * @param {Tool} esbuild
 * @param {Message[]} errors
 */
async function explain(esbuild, errors) {
  const native = errors.map((error) => nativeOwner(error.location?.file ?? "")).find(Boolean);
  if (native) {
    return new BuildError(
      `the package ${native} needs native code, which cannot run in a plugin; use a pure JavaScript package instead`,
    );
  }
  const reworded = errors.map((error) => {
    const missing = /^Could not resolve "(.*)"/.exec(error.text)?.[1];
    if (!missing) return error;
    const advice = isBuiltin(missing)
      ? `It is part of Node.js, and a plugin has only web APIs and what "cattery" exports, such as files and net.`
      : "If it is a package, add it to the dependencies in package.json.";
    return { ...error, notes: [{ text: advice }] };
  });
  return new BuildError((await esbuild.formatMessages(reworded.slice(0, 10), { kind: "error" })).join("").trim());
}
