// The presentation rules of reply tails: when one may be shown, where it stands, and how long it waits.

import { isSettled } from "./sentences.js";

/** @import { ChatBlocks, Entry, ReplyText } from "./types.js" */

/**
 * What the person can see: the history, only the caption of compact mode, or nothing.
 * @typedef {"history" | "caption" | "hidden"} Surface
 */

const EXPIRY_MS = 120_000;

/** @param {{reply_id?: string, attempt?: number}} frame */
export const turnOf = ({ reply_id, attempt }) => (reply_id ? `${reply_id}/${attempt}` : undefined);

/** @param {Entry} entry */
export const isTail = (entry) => entry.type === "delivery" && entry.frame.reply_tail !== undefined;

/** The text that compact mode shows: the latest that any reply has begun to show. @param {Entry[]} entries */
export const captionOf = (entries) =>
  /** @type {ReplyText | undefined} */ (entries.findLast((entry) => entry.type === "text" && entry.shown > 0));

/** For each reply, what its tails follow: its last text, or with no text its last entry. @param {Entry[]} entries */
function anchorsOf(entries) {
  /** @type {Map<string | undefined, Entry>} */
  const anchors = new Map();
  for (const entry of entries) {
    if (!entry.turn || isTail(entry)) continue;
    if (entry.type === "text" || anchors.get(entry.turn)?.type !== "text") anchors.set(entry.turn, entry);
  }
  return anchors;
}

/** @param {Entry | undefined} anchor */
const isWritten = (anchor) => anchor?.type !== "text" || isSettled(anchor);

/**
 * Moves each tail from where it arrived to its own reply.
 * @param {Entry[]} entries
 * @param {boolean} more whether older history is not loaded
 */
export function placeTails(entries, more) {
  const anchors = anchorsOf(entries);
  /** @type {Map<Entry | undefined, Entry[]>} */
  const tails = new Map();
  for (const tail of entries.filter(isTail)) {
    const anchor = anchors.get(tail.turn);
    if (anchor) tails.set(anchor, [...(tails.get(anchor) ?? []), tail]);
  }
  /** @type {Entry[]} */
  const placed = [];
  for (const entry of entries) {
    if (!isTail(entry)) {
      placed.push(entry, ...((isWritten(entry) && tails.get(entry)) || []));
    } else if (!anchors.has(entry.turn)) {
      // Its reply may be on a page that is not loaded. Until then it must not look like another reply's.
      const above = placed.at(-1)?.turn ?? entry.turn;
      if (!more || above === entry.turn) placed.push(entry);
    }
  }
  return placed;
}

/** The tails that have arrived on this connection and are not yet shown. */
export class WaitingTails {
  /** @type {Map<string, {frame: ChatBlocks, turn?: string, deadline: number, timer: number}>} */
  #tails = new Map();

  get size() {
    return this.#tails.size;
  }

  /** @param {ChatBlocks} frame */
  add(frame) {
    const id = frame.delivery_id;
    if (this.#tails.has(id)) return;
    const timer = setTimeout(() => this.#remove(id), EXPIRY_MS);
    this.#tails.set(id, { frame, turn: turnOf(frame.reply_tail ?? frame), deadline: Date.now() + EXPIRY_MS, timer });
  }

  /** Takes out the tails whose own text is whole and in view. @param {Entry[]} entries @param {Surface} surface */
  takeDue(entries, surface) {
    if (this.size === 0 || surface === "hidden") return [];
    const anchors = anchorsOf(entries);
    const caption = captionOf(entries);
    const due = [];
    for (const [id, { frame, turn, deadline }] of this.#tails) {
      const anchor = anchors.get(turn);
      if (!isWritten(anchor) || (surface === "caption" && (!anchor || anchor !== caption))) continue;
      this.#remove(id);
      // Timers stand still while a computer sleeps.
      if (Date.now() < deadline) due.push(frame);
    }
    return due;
  }

  /** Drops the tails of one attempt, or all. @param {string} [turn] */
  drop(turn) {
    for (const [id, tail] of this.#tails) {
      if (turn === undefined || tail.turn === turn) this.#remove(id);
    }
  }

  /** @param {string} id */
  #remove(id) {
    clearTimeout(this.#tails.get(id)?.timer);
    this.#tails.delete(id);
  }
}
