// The plugin's folders. Relative paths start at `/data`.

import { getDirectories } from "wasi:filesystem/preopens";
import { joinBytes, toBytes, toText } from "./encoding.js";
import { HostError } from "./errors.js";

/** @import { Descriptor } from "wasi:filesystem/preopens" */
/** @import { Bytes } from "./encoding.js" */

const FOLLOW = { symlinkFollow: true };
const CHUNK = 1 << 20;

/** @type {Record<string, import("./errors.js").ErrorCode>} */
const CODES = {
  "no-entry": "not_found",
  access: "denied",
  "not-permitted": "denied",
  "read-only": "denied",
  quota: "limit",
  "insufficient-space": "limit",
  "file-too-large": "limit",
};

/** @param {string} path */
export function read(path) {
  return withOpen(path, {}, { read: true }, (file) => {
    const chunks = [];
    for (let offset = 0n; ;) {
      const [chunk, ended] = file.read(BigInt(CHUNK), offset);
      chunks.push(chunk);
      offset += BigInt(chunk.length);
      if (ended) return joinBytes(chunks);
    }
  });
}

/** @param {string} path */
export function readText(path) {
  return toText(read(path));
}

/**
 * Makes or replaces a file.
 * @param {string} path
 * @param {string | Bytes} content
 */
export function write(path, content) {
  const bytes = toBytes(content);
  withOpen(path, { create: true, truncate: true }, { write: true }, (file) => writeAt(file, bytes, 0n));
}

/**
 * Makes a file, or adds to its end.
 * @param {string} path
 * @param {string | Bytes} content
 */
export function append(path, content) {
  const bytes = toBytes(content);
  withOpen(path, { create: true }, { write: true }, (file) => writeAt(file, bytes, file.stat().size));
}

/**
 * The names in a folder, sorted.
 * @param {string} path
 */
export function list(path) {
  return withOpen(path, { directory: true }, { read: true }, (folder) => {
    const entries = folder.readDirectory();
    const names = [];
    for (let entry; (entry = entries.readDirectoryEntry());) names.push(entry.name);
    entries[Symbol.dispose]();
    return names.sort();
  });
}

/** @param {string} path */
export function exists(path) {
  try {
    return Boolean(beneath(path, (root, rest) => root.statAt(FOLLOW, rest)));
  } catch (error) {
    if (error instanceof HostError && error.code === "not_found") return false;
    throw error;
  }
}

/**
 * Makes a folder, and those above it, unless they are there.
 * @param {string} path
 */
export function makeFolder(path) {
  if (exists(path)) return;
  beneath(path, (root, rest) => {
    const names = rest.split("/").filter(Boolean);
    for (let depth = 1; depth <= names.length; depth++) {
      try {
        root.createDirectoryAt(names.slice(0, depth).join("/"));
      } catch (error) {
        if (causeOf(error) !== "exist") throw error;
      }
    }
  });
}

/**
 * Removes a file or an empty folder.
 * @param {string} path
 */
export function remove(path) {
  beneath(path, (root, rest) =>
    root.statAt({}, rest).type === "directory" ? root.removeDirectoryAt(rest) : root.unlinkFileAt(rest),
  );
}

/**
 * @param {Descriptor} file
 * @param {Uint8Array} bytes
 * @param {bigint} start
 */
function writeAt(file, bytes, start) {
  for (let done = 0; done < bytes.length;) {
    done += Number(file.write(bytes.subarray(done, done + CHUNK), start + BigInt(done)));
  }
}

/**
 * @template T
 * @param {string} path
 * @param {Record<string, boolean>} how
 * @param {Record<string, boolean>} rights
 * @param {(file: Descriptor) => T} use
 */
function withOpen(path, how, rights, use) {
  return beneath(path, (root, rest) => {
    const file = root.openAt(FOLLOW, rest, how, rights);
    try {
      return use(file);
    } finally {
      file[Symbol.dispose]();
    }
  });
}

/**
 * Runs `use` with the folder that holds a path, and the rest of that path.
 * @template T
 * @param {string} path
 * @param {(root: Descriptor, rest: string) => T} use
 */
function beneath(path, use) {
  const full = path.startsWith("/") ? path : `/data/${path}`;
  // Asked for each time, since `/artifacts` belongs to the session of the call.
  const roots = getDirectories();
  try {
    const root = roots.find(([, name]) => `${full}/`.startsWith(`${name}/`));
    if (!root) throw new HostError("not_found", `${path} is not under ${roots.map(([, name]) => name).join(", ")}`);
    return use(root[0], full.slice(root[1].length).replace(/^\/+/, "") || ".");
  } catch (error) {
    const cause = causeOf(error);
    throw cause ? new HostError(CODES[cause] ?? "failed", `${full}: ${cause.replaceAll("-", " ")}`) : error;
  } finally {
    for (const [root] of roots) root[Symbol.dispose]();
  }
}

/**
 * @param {any} error
 * @returns {string | undefined} WASI's code for it.
 */
const causeOf = (error) => error?.payload;
