// The scrolling history. It follows the latest message until the person scrolls up, and pages in older ones.

import { arrange, h } from "./dom.js";
import { labelledButton } from "./icons.js";
import { renderRow } from "./rows.js";
import { toastError } from "./toasts.js";

/** @import { Client } from "../client.js" */
/** @import { Entry } from "../client/types.js" */

const NEAR_END_PX = 48;
/** While it follows the end, the log holds this many entries or up to twice as many, so a long stay slows nothing. */
const KEEP = 300;

export class Log {
  /** Holds what stands after the last row. */
  end = h("div", { class: "log-end" });

  // New rows are announced elsewhere, once they are whole.
  #rows = h("div", { class: "rows", role: "log", "aria-live": "off", "aria-label": "Messages" });
  #older = labelledButton("history", "Earlier messages", {
    class: "quiet older",
    hidden: true,
    onclick: () => this.#loadOlder(),
  });
  #content = h("div", { class: "column" }, this.#older, this.#rows, this.end);
  #scroller = h(
    "div",
    { class: "scroller", tabindex: 0, role: "region", "aria-label": "History", onscroll: () => this.#scrolled() },
    this.#content,
  );
  #latest = labelledButton("collapse", "Latest", { class: "latest", hidden: true, onclick: () => this.follow() });
  element = h("div", { class: "log" }, this.#scroller, this.#latest);

  /** @type {WeakMap<Entry, {revision: number, row?: HTMLElement}>} */
  #drawn = new WeakMap();
  #following = true;
  #scrollTop = 0;
  #loading = false;
  #resizes = new ResizeObserver(() => this.#following && this.follow());
  #client;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    this.#resizes.observe(this.#content);
    this.#resizes.observe(this.#scroller);
  }

  /** @param {Entry[]} entries */
  draw(entries) {
    const first = this.#following ? null : this.#rows.firstElementChild;
    const top = first?.getBoundingClientRect().bottom ?? 0;
    this.#older.hidden = !this.#client.more;
    arrange(
      this.#rows,
      entries.flatMap((entry) => this.#rowOf(entry) ?? []),
    );
    // Not every browser holds the view still when rows are added above it.
    if (first?.isConnected && first.previousSibling)
      this.#scroller.scrollTop += first.getBoundingClientRect().bottom - top;
    if (this.#following && entries.length > 2 * KEEP) this.#client.trim(KEEP);
  }

  follow() {
    this.#setFollowing(true);
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#scrollTop = this.#scroller.scrollTop;
  }

  close() {
    this.#resizes.disconnect();
  }

  /** @param {Entry} entry */
  #rowOf(entry) {
    let drawn = this.#drawn.get(entry);
    if (drawn?.revision !== entry.revision) {
      drawn = { revision: entry.revision, row: renderRow(entry, drawn?.row) };
      this.#drawn.set(entry, drawn);
    }
    return drawn.row;
  }

  /** @param {boolean} following */
  #setFollowing(following) {
    this.#following = following;
    this.#latest.hidden = following;
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    // An image that loads also moves the end away, so only a move upward ends the following.
    if (scrollHeight - scrollTop - clientHeight < NEAR_END_PX) this.#setFollowing(true);
    else if (scrollTop < this.#scrollTop) this.#setFollowing(false);
    this.#scrollTop = scrollTop;
    if (!this.#following && scrollTop < clientHeight) this.#loadOlder();
  }

  async #loadOlder() {
    if (this.#loading) return;
    this.#loading = true;
    await this.#client.loadOlder().catch(toastError);
    // Drawing now moves the view off the top before the next scroll event asks again.
    this.draw(this.#client.entries);
    this.#loading = false;
  }
}
