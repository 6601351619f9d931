// What a plugin says about itself.

import { refuseUnknown } from "./options.js";
import { objectSchema } from "./schema.js";

/**
 * Where the host puts a secret: for one `host`, in a `header` (after `prefix`), the `query` or the `path`.
 * @typedef {{ host: string, header?: string, prefix?: string, query?: string, path?: string }} Secret
 */

/**
 * @typedef {object} Details
 * @property {string} [description]
 * @property {string} [version]
 * @property {boolean} [resident] Keeps one instance, and so its variables, between calls.
 * @property {import("./schema.js").Fields} [settings] What the operator can set.
 * @property {string[]} [net] The hosts that it wants to reach.
 * @property {string[]} [lan] Names that may resolve to private addresses.
 * @property {boolean} [conversation] For slots and for reading history.
 * @property {boolean} [model] For `model.ask`.
 * @property {string[]} [sessions] Where it wants to push without having run there.
 * @property {string[]} [mounts] The names of folders that it wants under `/mounts`.
 * @property {Record<string, Secret>} [secrets]
 */

/**
 * @typedef {object} Handler
 * @property {{ kind: string, name: string }} declaration
 * @property {(input: any, ctx: import("./context.js").Context) => unknown} run
 */

/** @type {Handler[]} */
export const declared = [];

/** @type {object | undefined} */
let details;

/**
 * Describes the plugin and asks for grants. Call it once, at the top level.
 * @param {Details} options
 */
export function configure(options) {
  if (details) throw new Error("configure() was called before; put everything in one call");
  const {
    description,
    version,
    resident,
    settings,
    net,
    lan,
    conversation,
    model,
    sessions,
    mounts,
    secrets,
    ...rest
  } = options;
  refuseUnknown(rest);
  const grants = { net, lan, conversation, model, sessions, mounts, secrets };
  details = { description, version, resident, settings: settings && objectSchema(settings), grants };
}

export function manifest() {
  return { ...details, handlers: declared.map((handler) => handler.declaration) };
}
