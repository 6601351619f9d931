// The component's exports. It is loaded before the plugin.

import { makeContext } from "../context.js";
import { HostError, ToolError } from "../errors.js";
import { declared, manifest } from "../manifest.js";
import { release } from "../reply-tail.js";
import { lowerResult } from "../results.js";
import { wake } from "./snapshot.js";
import { watchingTimers } from "./timers.js";
import { headline, render } from "./tracebacks.js";

const CODES = ["invalid", "denied", "not-found", "limit", "unavailable"];

export const handlers = {
  describe: () => JSON.stringify(manifest()),

  /**
   * @param {string} kind
   * @param {string} name
   * @param {string} input
   * @param {string} context
   * @param {import("../reply-tail.js").HostReply | undefined} reply
   */
  async handle(kind, name, input, context, reply) {
    wake();
    try {
      const handler = declared.find(({ declaration }) => declaration.kind === kind && declaration.name === name);
      if (!handler) throw new ToolError(`there is no ${kind} named ${name}`, "not_found");
      const result = await watchingTimers(() => handler.run(JSON.parse(input), makeContext(context, reply)));
      return { tag: "ok", val: lowerResult(result) };
    } catch (error) {
      return { tag: "err", val: report(error) };
    } finally {
      if (reply) release(reply);
    }
  },
};

/** @param {unknown} error */
function report(error) {
  if (error instanceof ToolError) {
    const code = String(error.code).replace("_", "-");
    return { code: CODES.includes(code) ? code : "failed", message: error.message };
  }
  console.error(render(error));
  return { code: "failed", message: error instanceof HostError ? error.message : `trap: ${headline(error)}` };
}
