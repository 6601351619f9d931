// What an empty conversation shows.

import { h } from "./dom.js";
import { logo } from "./icons.js";

/** @import { Commands } from "./commands.js" */

/** The rest of a description is usually advice to the model. @param {string} text */
const firstSentence = (text) => text.split(/(?<=[.!?])\s(?=\p{Lu})/u, 1)[0];

/** @param {Commands} commands @param {(message: string) => void} onPick */
export function welcome(commands, onPick) {
  const examples = commands.sample(6).map((tool) => {
    const message = commands.messageFor(tool);
    const content = [
      h("span", { class: "source" }, tool.plugin),
      h("span", { class: "about" }, firstSentence(tool.description)),
      h("code", {}, message),
    ];
    return h("li", {}, h("button", { type: "button", onclick: () => onPick(message) }, content));
  });
  return h(
    "section",
    { class: "welcome" },
    logo(),
    h("h2", {}, "Make yourself at home"),
    commands.builtin
      ? h(
          "p",
          {},
          "No language model is connected, so the built-in command model answers: it runs the tool that you name after a slash. For a real conversation, start cattery with ",
          h("code", {}, "--model-url"),
          ".",
        )
      : h("p", {}, "Ask anything. The assistant calls on your plugins when they can help."),
    examples.length > 0 && h("ul", { class: "examples", "aria-label": "Examples" }, examples),
    commands.tools?.length === 0 &&
      h(
        "p",
        {},
        "There are no tools yet. ",
        h("code", {}, "cattery new NAME"),
        " starts a plugin, and ",
        h("code", {}, "cattery install FILE"),
        " adds one.",
      ),
  );
}
