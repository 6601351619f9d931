// `ctx.output`: messages sent as the assistant, to the session of the call.

import * as host from "cattery:plugin/delivery";
import { toOptionalJson } from "./encoding.js";
import { call } from "./errors.js";
import { refuseUnknown } from "./options.js";
import { lowerMedia, lowerParts, lowerSource } from "./parts.js";

/** @import { MediaDetails, Part, Source } from "./parts.js" */

/** @typedef {"persist" | "model_hidden" | "transient"} HistoryPolicy */

/**
 * @typedef {object} SendOptions
 * @property {HistoryPolicy} [historyPolicy] What history keeps. It overrides every default.
 * @property {boolean} [writeHistory] Short for `persist` or `transient`.
 * @property {boolean} [visible] Whether the user sees it; by default, yes.
 * @property {string} [historyText] What the model reads in later turns; by default, the text.
 * @property {string} [failureHistoryText] What it reads instead if every route failed.
 * @property {unknown} [deliveryMetadata] Passed to frontends.
 */

/** @typedef {SendOptions & MediaDetails & { mediaType?: string }} MediaOptions */
/** @typedef {Pick<SendOptions, "visible" | "deliveryMetadata">} StatusOptions */

/**
 * An accepted delivery. `artifacts` holds the URL of each media part.
 * @typedef {host.DeliveryHandle} DeliveryHandle
 */

export const output = {
  /**
   * Sends mixed parts, in order, as one delivery.
   * @param {Part | Part[]} blocks
   * @param {SendOptions & { kind?: "message" | "progress" | "notice" }} [options]
   */
  send(blocks, { kind = "message", ...options } = {}) {
    return call(() => host.send(lowerParts(blocks), kind, lowerOptions(options)));
  },

  /**
   * Sends text.
   * @param {string} text
   * @param {SendOptions} [options]
   */
  sendText(text, options = {}) {
    return call(() => host.sendText(text, lowerOptions(options)));
  },

  /** Sends a picture. In later turns the model reads only `historyText`. */
  sendImage: mediaSender(host.sendImage),
  /** Sends a sound. */
  sendAudio: mediaSender(host.sendAudio),
  /** Sends a video. */
  sendVideo: mediaSender(host.sendVideo),
  /** Sends a download. */
  sendFile: mediaSender(host.sendFile),
  /** Shows a status line in place of this plugin's previous one. */
  progress: statusSender(host.progress),
  /** Shows a remark that history does not keep. */
  notice: statusSender(host.notice),

  /**
   * How far a delivery has come. With `wait`, returns once that has settled.
   * @param {DeliveryHandle | string} sent
   */
  status(sent, { wait = false } = {}) {
    return call(() => host.deliveryStatus(typeof sent === "string" ? sent : sent.deliveryId, wait));
  },
};

/**
 * @param {typeof host.sendImage} send
 * @returns {(source: Source, options?: MediaOptions) => DeliveryHandle}
 */
function mediaSender(send) {
  return (source, { mediaType, caption, name, summary, artifactMetadata, ...options } = {}) => {
    const media = lowerMedia(lowerSource(source), mediaType, { caption, name, summary, artifactMetadata });
    return call(() => send(media, lowerOptions(options)));
  };
}

/**
 * @param {typeof host.notice} send
 * @returns {(text: string, options?: StatusOptions) => DeliveryHandle}
 */
function statusSender(send) {
  return (text, { visible = true, deliveryMetadata, ...rest } = {}) => {
    refuseUnknown(rest);
    return call(() => send(text, visible, toOptionalJson(deliveryMetadata)));
  };
}

/**
 * @param {SendOptions} options
 * @returns {host.SendOptions}
 */
function lowerOptions(options) {
  const { historyPolicy, writeHistory, visible, historyText, failureHistoryText, deliveryMetadata, ...rest } = options;
  refuseUnknown(rest);
  return {
    historyPolicy: historyPolicy?.replace("_", "-"),
    writeHistory,
    visible: visible ?? true,
    historyText,
    failureHistoryText,
    deliveryMetadata: toOptionalJson(deliveryMetadata),
  };
}
