// A plugin's latest log lines.

import { h } from "../ui/dom.js";

/** @import { Api } from "../client.js" */

/** As many as the host keeps. */
const MOST = 500;
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });

export class Logs {
  element = h("div", { class: "logs", role: "log", "aria-live": "off", "aria-label": "Log lines", tabindex: 0 });

  /** @type {number | undefined} */
  #latest;
  #api;
  #plugin;

  /** @param {Api} api @param {string} plugin */
  constructor(api, plugin) {
    this.#api = api;
    this.#plugin = plugin;
  }

  async refresh() {
    const after = this.#latest;
    const lines = await this.#api.logs(this.#plugin, after);
    if (lines.length === 0 || after !== this.#latest) return;
    const { element } = this;
    const following = element.scrollHeight - element.scrollTop - element.clientHeight < 24;
    for (const { n, at, level, text } of lines) {
      element.append(h("p", { class: level }, h("time", {}, clock.format(at)), h("span", {}, text)));
      this.#latest = n;
    }
    while (element.children.length > MOST) element.firstElementChild?.remove();
    if (following) element.scrollTop = element.scrollHeight;
  }

  /** A restarted host counts its lines from the start. */
  restart() {
    this.#latest = undefined;
    this.element.replaceChildren();
  }
}
