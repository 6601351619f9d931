// Tells a screen reader of each new message, once and when it is whole.

import { isSettled } from "../client.js";
import { h } from "./dom.js";

/** @import { Entry } from "../client/types.js" */

/** A flood of messages is not read out in full. */
const MOST = 5;

export class Announcer {
  element = h("div", { class: "unseen", "aria-live": "polite" });

  /** @type {WeakSet<Entry>} */
  #announced = new WeakSet();

  /** @param {Entry[]} entries @returns {Entry[]} those that were new */
  announce(entries) {
    const fresh = [];
    for (const entry of entries) {
      if (!entry.live || !("frame" in entry) || this.#announced.has(entry)) continue;
      if (!entry.frame?.fallback_text || entry.frame.role === "user" || (entry.type === "text" && !isSettled(entry)))
        continue;
      this.#announced.add(entry);
      fresh.push(entry);
    }
    for (const { frame } of fresh.slice(-MOST)) {
      this.element.append(h("p", {}, `${frame?.source ?? "Assistant"}: ${frame?.fallback_text}`));
      if (this.element.children.length > MOST) this.element.firstElementChild?.remove();
    }
    return fresh;
  }
}
