// Installs the project's npm dependencies, and knows which of them need native code.

import { spawnSync } from "node:child_process";
import { createHash } from "node:crypto";
import { existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { BuildError, SCRATCH } from "./project.js";

/** npm runs only if the dependencies have changed. */
export function installPackages() {
  const { dependencies = {}, overrides } = readPackage(".");
  if (Object.keys(dependencies).length === 0) return;
  const lock = existsSync("package-lock.json") ? readFileSync("package-lock.json") : "";
  const digest = createHash("sha256")
    .update(JSON.stringify([dependencies, overrides]))
    .update(lock)
    .digest("hex");
  const stamp = join(SCRATCH, "packages.stamp");
  if (existsSync("node_modules") && existsSync(stamp) && readFileSync(stamp, "utf8") === digest) return;

  console.error("Installing the dependencies in package.json");
  // Install scripts are mostly there to compile native code, which a plugin cannot use.
  const options = ["--prefix=.", "--no-save", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"];
  const npm = spawnSync("npm", ["install", ...options], { encoding: "utf8", shell: process.platform === "win32" });
  if (npm.status !== 0) {
    throw new BuildError(`npm could not install the dependencies:\n${npm.error?.message ?? npm.stderr.trim()}`);
  }
  writeFileSync(stamp, digest);
}

/**
 * The name of the package that holds a file, if that package needs native code.
 * @param {string} file
 */
export function nativeOwner(file) {
  const [, parent, name] = /^(.*node_modules\/)((?:@[^/]+\/)?[^/]+)/.exec(file) ?? [];
  if (!name) return undefined;
  // Prebuilt binaries often come as one optional package for each platform.
  const names = [name, ...Object.keys(readPackage(parent + name).optionalDependencies ?? {})];
  return names.some((each) => holdsNativeCode(parent + each)) ? name : undefined;
}

/** @param {string} folder */
function holdsNativeCode(folder) {
  return (
    existsSync(folder) &&
    readdirSync(folder, { recursive: true, encoding: "utf8" }).some((file) => /\.node$|^binding\.gyp$/.test(file))
  );
}

/** @param {string} folder */
function readPackage(folder) {
  const file = join(folder, "package.json");
  try {
    return existsSync(file) ? JSON.parse(readFileSync(file, "utf8")) : {};
  } catch (error) {
    throw new BuildError(`${file}: ${/** @type {Error} */ (error).message}`);
  }
}
