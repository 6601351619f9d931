// Turns the engine's stack frames, which point into the bundle, into the author's files and lines.
// The driver uses it too, for errors that happen during a build.

export const BUNDLE = "cattery-bundle.js";

/**
 * `lines` has an entry for each line of the bundle: runs of a column, an index into `files`, and a line of that file.
 * The files of the SDK are `null`.
 * @typedef {{ files: (string | null)[], lines: number[][] }} LineTable
 */

/**
 * @param {string} stack
 * @param {LineTable} table
 */
export function rewriteStack(stack, table) {
  const frames = [];
  for (const frame of stack.split("\n")) {
    const [, name, file, line, column] = /^\s*(.*?)@(.*):(\d+):(\d+)$/.exec(frame) ?? [];
    const place = file?.endsWith(BUNDLE) && locate(table, Number(line), Number(column));
    if (!place) continue;
    const label = name.replace(/^async\*/, "").replace(/\/?<.*/, "");
    frames.push(label ? `    at ${label} (${place})` : `    at ${place}`);
  }
  return frames.join("\n");
}

/**
 * @param {LineTable} table
 * @param {number} line
 * @param {number} column
 */
function locate({ files, lines }, line, column) {
  const runs = lines[line - 1] ?? [];
  let at = 0;
  while (runs[at + 3] < column) at += 3;
  const file = files[runs[at + 1]];
  return file && `${file}:${runs[at + 2]}`;
}
