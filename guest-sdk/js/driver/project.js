// Where things are. The driver runs in the project's folder.

import { resolve } from "node:path";
import { fileURLToPath } from "node:url";

export const SDK = fileURLToPath(new URL("..", import.meta.url));
export const WIT = resolve(SDK, "../wit");
export const SCRATCH = resolve(".cattery/js");

/** A failure whose message is all that the author needs. */
export class BuildError extends Error {}
