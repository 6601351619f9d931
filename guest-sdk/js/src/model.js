// Questions for the host's model. Needs the `model` grant.

import * as host from "cattery:plugin/model";
import { call } from "./errors.js";
import { refuseUnknown } from "./options.js";

/**
 * Asks in a child session. `child` names one to continue; `tools` offers those of other plugins.
 * @param {string} prompt
 * @param {{ system?: string, child?: string, tools?: boolean }} [options]
 */
export function ask(prompt, { system, child, tools = false, ...rest } = {}) {
  refuseUnknown(rest);
  return call(() => host.ask(prompt, { system, child, tools }));
}
