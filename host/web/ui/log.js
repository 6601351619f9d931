// The scrolling history. It follows the latest message until the person scrolls up, and pages in older ones.

import { arrange, h } from "./dom.js";
import { labelledButton } from "./icons.js";
import { renderRow } from "./rows.js";
import { toastError } from "./toasts.js";

/** @import { Client } from "../client.js" */
/** @import { Entry } from "../client/types.js" */

const NEAR_END_PX = 48;
/** At most this many entries are in the document, so a frame costs the same however much history is loaded. */
const WINDOW = 300;
/** How far the window moves when the view nears its edge. */
const STEP = 100;

export class Log {
  /** Holds what stands after the last row. */
  end = h("div", { class: "log-end" });

  // New rows are announced elsewhere, once they are whole.
  #rows = h("div", { class: "rows", role: "log", "aria-live": "off", "aria-label": "Messages" });
  #older = labelledButton("history", "Earlier messages", {
    class: "quiet older",
    hidden: true,
    onclick: () => this.#showOlder(),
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
  /** @type {{first?: Entry, start: number, reachesEnd: boolean}} */
  #window = { start: 0, reachesEnd: true };
  #following = true;
  #scrollTop = 0;
  #loading = false;
  #resizes = new ResizeObserver(() => this.#following && this.#rows.firstChild && this.#scrollToEnd());
  #client;

  /** @param {Client} client */
  constructor(client) {
    this.#client = client;
    this.#resizes.observe(this.#content);
    this.#resizes.observe(this.#scroller);
  }

  /** @param {Entry[]} entries @param {number} [shift] moves the window by this many entries */
  draw(entries, shift = 0) {
    const lastStart = Math.max(0, entries.length - WINDOW);
    const found = this.#window.first ? entries.indexOf(this.#window.first) : -1;
    const wanted = (found < 0 ? this.#window.start : found) + shift;
    const start = this.#following ? lastStart : Math.max(0, Math.min(wanted, lastStart));
    this.#window = { first: entries[start], start, reachesEnd: start === lastStart };
    const rows = entries.slice(start, start + WINDOW).flatMap((entry) => this.#rowOf(entry) ?? []);

    // Not every browser holds the view still when rows come or go above it.
    const anchor = shift ? rows.find((row) => row.isConnected) : undefined;
    const before = anchor?.getBoundingClientRect().bottom ?? 0;
    this.#older.hidden = start === 0 && !this.#client.more;
    this.end.hidden = !this.#window.reachesEnd;
    arrange(this.#rows, rows);
    if (anchor) this.#scroller.scrollTop += anchor.getBoundingClientRect().bottom - before;

    if (this.#following && start > WINDOW) this.#client.trim(WINDOW);
  }

  /** Goes to the latest message and stays there. */
  follow() {
    this.#setFollowing(true);
    this.draw(this.#client.entries);
    this.#scrollToEnd();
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

  #scrollToEnd() {
    this.#scroller.scrollTop = this.#scroller.scrollHeight;
    this.#scrollTop = this.#scroller.scrollTop;
  }

  #scrolled() {
    const { scrollTop, scrollHeight, clientHeight } = this.#scroller;
    const below = scrollHeight - scrollTop - clientHeight;
    // An image that loads also moves the end away, so only a move upward ends the following.
    if (below < NEAR_END_PX && this.#window.reachesEnd) this.#setFollowing(true);
    else if (scrollTop < this.#scrollTop) this.#setFollowing(false);
    this.#scrollTop = scrollTop;
    if (this.#following) return;
    if (scrollTop < clientHeight && !this.#older.hidden) this.#showOlder();
    else if (below < clientHeight && !this.#window.reachesEnd) this.draw(this.#client.entries, STEP);
  }

  async #showOlder() {
    if (this.#loading) return;
    this.#loading = true;
    if (this.#window.start === 0) await this.#client.loadOlder().catch(toastError);
    this.#loading = false;
    this.draw(this.#client.entries, -STEP);
  }
}
