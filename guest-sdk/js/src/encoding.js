// Values as JSON, text and bytes.

/** @param {unknown} value */
export const toJson = (value) => JSON.stringify(value) ?? "null";

/** @param {unknown} value */
export const toOptionalJson = (value) => (value == null ? undefined : toJson(value));

/** @param {Uint8Array} bytes */
export const toText = (bytes) => new TextDecoder().decode(bytes);

/** @typedef {ArrayBuffer | ArrayBufferView} Bytes */

/**
 * @param {unknown} value
 * @returns {value is Bytes}
 */
export const isBytes = (value) => value instanceof ArrayBuffer || ArrayBuffer.isView(value);

/** @param {string | Bytes} content */
export function toBytes(content) {
  if (typeof content === "string") return new TextEncoder().encode(content);
  if (content instanceof ArrayBuffer) return new Uint8Array(content);
  if (ArrayBuffer.isView(content)) return new Uint8Array(content.buffer, content.byteOffset, content.byteLength);
  throw new TypeError(`expected a string or bytes, not ${typeof content}`);
}

/**
 * Bytes from the bindings belong to another realm, and would fail `instanceof Uint8Array` in a plugin.
 * @param {Uint8Array} bytes
 */
export const adopt = (bytes) => new Uint8Array(bytes);

/** @param {Iterable<Uint8Array>} chunks */
export function joinBytes(chunks) {
  const all = [...chunks];
  const joined = new Uint8Array(all.reduce((size, chunk) => size + chunk.length, 0));
  let offset = 0;
  for (const chunk of all) {
    joined.set(chunk, offset);
    offset += chunk.length;
  }
  return joined;
}
