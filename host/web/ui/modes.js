// How much of the chat is in view: all of it, compact mode with its history open or closed, or none.

import { h, setText } from "./dom.js";
import { iconButton, labelledButton, logo } from "./icons.js";
import { perBrowser } from "./storage.js";

/** @import { Surface } from "../client/tails.js" */

export class Modes {
  compact = perBrowser.get("compact") === "true";
  historyOpen = false;
  collapsed = false;

  compactButton = iconButton("compact", "Compact mode", { onclick: () => this.#toggle("compact") });
  collapseButton = iconButton("collapse", "Collapse chat", { onclick: () => this.#toggle("collapsed") });
  historyButton = labelledButton("history", "History", { onclick: () => this.#toggle("historyOpen") });
  openButton = h(
    "button",
    { type: "button", class: "open-chat", onclick: () => this.#toggle("collapsed") },
    logo(),
    "Open chat",
  );

  #unread = 0;
  #badges = [this.historyButton, this.openButton].map((button) =>
    button.appendChild(h("span", { class: "badge unread" })),
  );
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    this.#draw();
  }

  /** @returns {Surface} */
  get surface() {
    if (this.collapsed) return "hidden";
    return this.compact && !this.historyOpen ? "caption" : "history";
  }

  /** Counts what arrived out of view. @param {number} count */
  addUnread(count) {
    this.#unread += count;
    this.#draw();
  }

  /** @param {"compact" | "historyOpen" | "collapsed"} mode */
  #toggle(mode) {
    this[mode] = !this[mode];
    perBrowser.set("compact", String(this.compact));
    this.#draw();
    this.#onChange();
    // The button that was pressed has just gone.
    if (mode === "collapsed") (this.collapsed ? this.openButton : this.collapseButton).focus();
  }

  #draw() {
    if (this.surface === "history") this.#unread = 0;
    for (const badge of this.#badges) setText(badge, this.#unread ? `${this.#unread} new` : "");
    this.compactButton.setAttribute("aria-pressed", String(this.compact));
    this.historyButton.setAttribute("aria-expanded", String(this.historyOpen));
    this.compactButton.hidden = this.collapseButton.hidden = this.collapsed;
    this.openButton.hidden = !this.collapsed;
  }
}
