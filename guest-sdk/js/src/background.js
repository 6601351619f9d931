// Work for later, and word to other plugins.

import * as host from "cattery:plugin/background";
import { toJson } from "./encoding.js";
import { call } from "./errors.js";

/**
 * Runs the job of that name later, in this session. It replaces a waiting job with the same `id`.
 * @param {string} id
 * @param {string} job
 * @param {number | Date} when A delay in milliseconds, or a time.
 * @param {unknown} [payload]
 */
export function schedule(id, job, when, payload) {
  const ms = Math.max(0, Math.round(Number(when)));
  if (!(ms <= Number.MAX_SAFE_INTEGER)) throw new TypeError(`${when} is neither a delay in milliseconds nor a Date`);
  call(() =>
    host.schedule(id, job, { tag: when instanceof Date ? "at-ms" : "in-ms", val: BigInt(ms) }, toJson(payload)),
  );
}

/**
 * Removes a waiting job, and says whether there was one.
 * @param {string} id
 */
export function cancelSchedule(id) {
  return call(() => host.cancelSchedule(id));
}

/**
 * Queues the event `<this plugin>.<name>` for every plugin that handles it.
 * @param {string} name
 * @param {unknown} [data]
 */
export function emit(name, data) {
  call(() => host.emit(name, toJson(data)));
}
