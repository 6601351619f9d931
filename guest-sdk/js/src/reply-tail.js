// `ctx.replyTail`: pictures under the reply that asked for them.

import * as host from "cattery:plugin/reply-tail";
import { call } from "./errors.js";
import { lowerParts } from "./parts.js";

/**
 * The right to attach images to one reply. It is opaque, and only the host can make one.
 * @typedef {host.HostReply} HostReply
 */

/**
 * Where a registration stands. A refusal is a receipt too, not an exception.
 * @typedef {Omit<host.TailReceipt, "submittedAt"> & { submittedAt?: number }} TailReceipt
 */

export const replyTail = {
  /**
   * Has the host hold one or two images for the reply. It never waits for the reply.
   * @param {HostReply} reply
   * @param {string} registrationId
   * @param {import("./parts.js").Part | import("./parts.js").Part[]} parts
   */
  register: (reply, registrationId, parts) =>
    lift(call(() => host.registerTail(checked(reply), registrationId, lowerParts(parts)))),

  /**
   * The current receipt.
   * @param {HostReply} reply
   * @param {string} registrationId
   */
  status: (reply, registrationId) => lift(call(() => host.tailStatus(checked(reply), registrationId))),

  /**
   * Withdraws a registration that has not been sent.
   * @param {HostReply} reply
   * @param {string} registrationId
   */
  cancel: (reply, registrationId) => lift(call(() => host.cancelTail(checked(reply), registrationId))),
};

const released = new WeakSet();

/**
 * Gives the right back when its call ends. The engine never would, and a resident plugin would run out of handles.
 * @param {HostReply} reply
 */
export function release(reply) {
  released.add(reply);
  reply[Symbol.dispose]();
}

/** @param {HostReply} reply */
function checked(reply) {
  if (released.has(reply)) throw new TypeError("this hostReply belongs to a call that has ended");
  if (reply == null) throw new TypeError("this call has no ctx.hostReply; test for it first");
  return reply;
}

/**
 * @param {host.TailReceipt} receipt
 * @returns {TailReceipt}
 */
function lift({ submittedAt, ...receipt }) {
  return { ...receipt, submittedAt: submittedAt === undefined ? undefined : Number(submittedAt) };
}
