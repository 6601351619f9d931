// What a handler knows of its call, and its way to the host.

import { cancelSchedule, emit, schedule } from "./background.js";
import { output } from "./delivery.js";
import { KeyValue } from "./kv.js";
import { images, media } from "./media.js";
import { pushMessage } from "./push.js";
import { replyTail } from "./reply-tail.js";

/**
 * @typedef {object} Call
 * @property {string} plugin
 * @property {string | null} session
 * @property {string | null} user
 * @property {string} channel
 * @property {string} timeZone
 * @property {string | null} turnId
 * @property {Record<string, any>} settings
 * @property {import("./reply-tail.js").HostReply} [hostReply] Present only in a tool with `replyTail`, and only if this
 *   reply can carry a tail.
 */

/** @typedef {Readonly<Call & typeof services>} Context */

const services = {
  output,
  input: output,
  replyTail,
  images,
  media,
  kv: new KeyValue("session"),
  sharedKv: new KeyValue("shared"),
  pushMessage,
  schedule,
  cancelSchedule,
  emit,
};

// Not enumerable, so that printing a context shows only the facts of the call.
const prototype = {};
for (const [name, value] of Object.entries(services)) Object.defineProperty(prototype, name, { value });

/**
 * @param {string} json
 * @param {Call["hostReply"]} hostReply
 * @returns {Context}
 */
export function makeContext(json, hostReply) {
  const { plugin, session, user, channel, time_zone, turn_id, settings } = JSON.parse(json);
  /** @type {Call} */
  const call = { plugin, session, user, channel, timeZone: time_zone, turnId: turn_id, settings, hostReply };
  return Object.assign(Object.create(prototype), call);
}
