// The two errors that cross the boundary.

/** @typedef {"invalid" | "denied" | "not_found" | "limit" | "unavailable" | "failed"} ErrorCode */

/** The host refused a request, or could not carry it out. */
export class HostError extends Error {
  /**
   * @param {ErrorCode} code
   * @param {string} message
   */
  constructor(code, message) {
    super(message);
    this.name = "HostError";
    this.code = code;
  }
}

/** Throw it to end a handler with a message for the model or the caller, and no stack trace. */
export class ToolError extends Error {
  /**
   * @param {string} message
   * @param {ErrorCode} [code]
   */
  constructor(message, code = "failed") {
    super(message);
    this.name = "ToolError";
    this.code = code;
  }
}

/**
 * Calls the host, and throws its refusal as a `HostError`.
 * @template T
 * @param {() => T} request
 */
export function call(request) {
  try {
    return request();
  } catch (error) {
    if (error instanceof Error) throw error;
    // The bindings live in another realm, whose errors are not `Error`s here and have no useful stack.
    const { payload, message } = /** @type {any} */ (error);
    throw payload ? new HostError(payload.code.replace("-", "_"), payload.message) : new TypeError(message);
  }
}
