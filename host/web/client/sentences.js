// Lets streamed text out a sentence at a time, so that it reads calmly however it arrives.

/** @import { ReplyText } from "./types.js" */

const PACE_MS = 100;
/** A slow model's unfinished sentence is shown after this many beats. */
const PATIENCE = 6;
/** Beyond this many waiting characters the queue takes bigger steps, so that it never lags by more than seconds. */
const EASY_BACKLOG = 500;
const SENTENCE_END = /[.!?…]["'”’)\]*_]{0,4}\s|[。！？\n]/g;

/** Whether the text is kept and all of it has left the queue. @param {ReplyText} entry */
export const isSettled = (entry) => entry.frame !== undefined && entry.shown === entry.text.length;

export class SentenceQueue {
  /** @type {Set<ReplyText>} */
  #waiting = new Set();
  #timer = 0;
  #beatsWaited = 0;
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
  }

  get busy() {
    return this.#waiting.size > 0;
  }

  /** Call it whenever the entry's text has changed. @param {ReplyText} entry */
  add(entry) {
    if (entry.shown === entry.text.length) return;
    this.#waiting.add(entry);
    if (!this.#timer) this.#beat();
  }

  /** Shows all that waits, at once. */
  flush() {
    for (const entry of this.#waiting) this.#show(entry, entry.text.length);
    clearTimeout(this.#timer);
    this.#timer = 0;
  }

  #beat() {
    const [entry] = this.#waiting;
    this.#timer = entry ? setTimeout(() => this.#beat(), PACE_MS) : 0;
    if (!entry) return;
    const backlog = entry.text.length - entry.shown;
    SENTENCE_END.lastIndex = entry.shown + Math.max(1, Math.floor((backlog - EASY_BACKLOG) / 3));
    if (SENTENCE_END.test(entry.text)) this.#show(entry, SENTENCE_END.lastIndex);
    else if (entry.frame || ++this.#beatsWaited >= PATIENCE) this.#show(entry, entry.text.length);
  }

  /** @param {ReplyText} entry @param {number} length */
  #show(entry, length) {
    entry.shown = length;
    entry.revision++;
    if (length === entry.text.length) this.#waiting.delete(entry);
    this.#beatsWaited = 0;
    this.#onChange();
  }
}
