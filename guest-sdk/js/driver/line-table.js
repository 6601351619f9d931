// Reduces a source map to what a stack trace needs.

import { relative, resolve, sep } from "node:path";
import { SCRATCH, SDK } from "./project.js";

const DIGITS = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

/**
 * @returns {import("../src/runtime/frames.js").LineTable}
 * @param {{ sources: string[], mappings: string }} sourceMap
 */
export function lineTable({ sources, mappings }) {
  const files = sources.map((source) => {
    const path = resolve(SCRATCH, decodeURI(source));
    return path.startsWith(SDK) ? null : relative(".", path).replaceAll(sep, "/");
  });
  let file = 0;
  let line = 1;
  const lines = mappings.split(";").map((segments) => {
    const runs = [];
    let column = 0;
    for (const segment of segments.split(",").filter(Boolean)) {
      const [columnStep, fileStep = 0, lineStep = 0] = decodeNumbers(segment);
      column += columnStep;
      file += fileStep;
      line += lineStep;
      if (runs.length === 0 || fileStep !== 0 || lineStep !== 0) runs.push(column, file, line);
    }
    return runs;
  });
  return { files, lines };
}

/**
 * Base64 VLQ: five bits a digit, low bits first; the sixth says that more follow, and the lowest is the sign.
 * @param {string} segment
 */
function* decodeNumbers(segment) {
  let value = 0;
  let shift = 0;
  for (const character of segment) {
    const digit = DIGITS.indexOf(character);
    value |= (digit & 31) << shift;
    shift += 5;
    if (digit < 32) {
      yield value & 1 ? -(value >>> 1) : value >>> 1;
      value = shift = 0;
    }
  }
}
