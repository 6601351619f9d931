// `ctx.images` and `ctx.media`: the host's media store.

import * as host from "cattery:plugin/media-store";
import { adopt, joinBytes } from "./encoding.js";
import { call } from "./errors.js";
import { lowerSource } from "./parts.js";

/** @import { Source, StoredMedia } from "./parts.js" */

const CHUNK = 1 << 20;

export const images = {
  /**
   * Stores an image as an upright JPEG. Without `keep`, it lasts a day unless history refers to it.
   * @param {Source} image
   */
  upload(image, { keep = false } = {}) {
    return lift(call(() => host.upload(lowerSource(image), keep)));
  },
};

export const media = {
  /**
   * Stores any content unchanged.
   * @param {Source} content
   * @param {{ name?: string, keep?: boolean }} [options]
   */
  store(content, { name, keep = false } = {}) {
    return lift(call(() => host.store(lowerSource(content), name, keep)));
  },

  /**
   * Lets go of kept media.
   * @param {StoredMedia | string} stored
   */
  release(stored) {
    call(() => host.release(urlOf(stored)));
  },

  /**
   * The type, name and size of the plugin's own media, or of this session's, such as a user's attachment.
   * @param {StoredMedia | string} stored
   */
  info(stored) {
    const reader = call(() => host.open(urlOf(stored)));
    const info = lift(reader.info());
    reader[Symbol.dispose]();
    return info;
  },

  /**
   * Its content, a piece at a time.
   * @param {StoredMedia | string} stored
   * @returns {Generator<Uint8Array, void>}
   */
  *chunks(stored) {
    const reader = call(() => host.open(urlOf(stored)));
    try {
      for (let chunk; (chunk = call(() => reader.read(CHUNK))).length > 0;) yield adopt(chunk);
    } finally {
      reader[Symbol.dispose]();
    }
  },

  /**
   * Its whole content.
   * @param {StoredMedia | string} stored
   * @returns {Uint8Array}
   */
  read: (stored) => joinBytes(media.chunks(stored)),
};

/** @param {StoredMedia | string} stored */
const urlOf = (stored) => (typeof stored === "string" ? stored : stored.url);

/**
 * @param {host.StoredMedia} stored
 * @returns {StoredMedia}
 */
function lift(stored) {
  const [kind] = stored.mime.split("/");
  const type = kind === "image" || kind === "audio" || kind === "video" ? kind : "file";
  return { type, ...stored, size: Number(stored.size) };
}
