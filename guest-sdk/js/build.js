// Builds the JavaScript project in the working directory: `node .cattery/sdk/build.js TOOLS OUT.wasm`.

import { createHash } from "node:crypto";
import { copyFileSync, existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { dirname, join, resolve } from "node:path";
import { bundle } from "./driver/bundle.js";
import { interfaceVersions, makeComponent } from "./driver/component.js";
import { installPackages } from "./driver/packages.js";
import { BuildError, SCRATCH, SDK, WIT } from "./driver/project.js";

/**
 * @param {string} tools
 * @param {string} out
 */
async function build(tools, out) {
  const entry = ["plugin.ts", "plugin.js"].find((name) => existsSync(name));
  if (!entry) throw new BuildError(`there is no plugin.js or plugin.ts in ${process.cwd()}`);
  mkdirSync(SCRATCH, { recursive: true });
  installPackages();

  const versions = interfaceVersions();
  const bundled = await bundle(createRequire(join(tools, "package.json"))("esbuild"), entry, versions);

  const [component, stamp] = [join(SCRATCH, "component.wasm"), join(SCRATCH, "component.stamp")];
  const inputs = [
    join(WIT, "plugin.wit"),
    ...["tools.json", "driver/component.js", "driver/splicer.js"].map((file) => join(SDK, file)),
  ];
  const digest = inputs.reduce((hash, file) => hash.update(readFileSync(file)), createHash("sha256"));
  const wanted = digest.update(bundled.code).digest("hex");
  if (!existsSync(component) || !existsSync(stamp) || readFileSync(stamp, "utf8") !== wanted) {
    rmSync(stamp, { force: true });
    writeFileSync(component, await makeComponent(tools, bundled, versions));
    writeFileSync(stamp, wanted);
  }
  mkdirSync(dirname(out), { recursive: true });
  copyFileSync(component, out);
}

try {
  const [tools, out] = process.argv.slice(2);
  if (!out) throw new BuildError("usage: build.js TOOLS OUT.wasm");
  await build(resolve(tools), resolve(out));
} catch (error) {
  // A system call's message says enough; anything else is a fault of the driver, and needs its stack.
  console.error(error instanceof BuildError || (error instanceof Error && "syscall" in error) ? error.message : error);
  process.exitCode = 1;
}
