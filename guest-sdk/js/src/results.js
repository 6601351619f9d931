// What a handler returns.

import { toJson } from "./encoding.js";
import { lowerSource } from "./parts.js";

/** A tool's result together with pictures for the model's vision. The user does not see them. */
export class ToolResult {
  /**
   * @param {unknown} value
   * @param {import("./parts.js").Source[]} images
   */
  constructor(value, images) {
    this.value = value;
    this.images = images;
  }
}

/** @param {unknown} result */
export function lowerResult(result) {
  const { value, images } = result instanceof ToolResult ? result : { value: result, images: [] };
  return { value: toJson(value), images: images.map((image) => ({ source: lowerSource(image) })) };
}
