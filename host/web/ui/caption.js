// Compact mode's view of the conversation: the text of the latest reply.

import { h } from "./dom.js";
import { logo } from "./icons.js";
import { streamMarkdown } from "./markdown.js";

/** @import { ReplyText } from "../client/types.js" */

export class Caption {
  /** Holds the buttons under the text. */
  footer = h("footer");
  #text = h("div", { class: "prose", tabindex: 0 });
  element = h("section", { class: "caption", "aria-label": "Caption" }, logo(), this.#text, this.footer);

  /** @type {string | undefined} */
  #shown;

  /** @param {ReplyText | undefined} entry */
  draw(entry) {
    const shown = entry?.text.slice(0, entry.shown) ?? "";
    if (shown === this.#shown) return;
    this.#shown = shown;
    this.#text.classList.toggle("faint", !shown);
    streamMarkdown(this.#text, shown || "The latest reply will show here.");
    this.#text.scrollTop = this.#text.scrollHeight;
  }
}
