// A plugin's tools and entries, each with a form to try it, and its other handlers.

import { h } from "../ui/dom.js";
import { schemaForm } from "./form.js";

/** @import { Api } from "../client.js" */
/** @import { Handler, Plugin } from "../client/types.js" */

/** @param {Handler} handler */
const isCallable = ({ kind }) => kind === "tool" || kind === "entry";

/** @param {Api} api @param {string} plugin @param {Handler} handler @param {string} session */
function trial(api, plugin, handler, session) {
  const onSubmit = async (/** @type {unknown} */ input) => {
    const result = await api.call(plugin, handler, session, input);
    return h("pre", { tabindex: 0 }, JSON.stringify(result, null, 2));
  };
  const { kind, name, description, schema = {} } = handler;
  const summary = h(
    "summary",
    {},
    h("code", {}, name),
    kind === "entry" && h("span", { class: "badge" }, "entry"),
    h("span", { class: "about" }, description),
  );
  const details = h("details", { class: "handler" }, summary);
  // A plugin can have hundreds of tools, so a form is built only when it is wanted.
  details.addEventListener("toggle", () => details.append(schemaForm({ schema, action: "Run", onSubmit })), {
    once: true,
  });
  return details;
}

/** @param {Api} api @param {Plugin} plugin @param {string} session */
export function handlerList(api, { name, handlers = [] }, session) {
  const callable = handlers.filter(isCallable);
  const others = handlers.filter((handler) => !isCallable(handler));
  return [
    h(
      "p",
      { class: "faint" },
      callable.length > 0 ? "A tool that you run here sends its messages to the open chat." : "It has no tools.",
    ),
    ...callable.map((handler) => trial(api, name, handler, session)),
    others.length > 0 &&
      h(
        "ul",
        { class: "other-handlers", "aria-label": "Other handlers" },
        others.map(({ kind, name }) => h("li", { class: "badge" }, `${kind.replace("_", " ")}: ${name}`)),
      ),
  ];
}
