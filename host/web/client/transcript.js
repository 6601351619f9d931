// The loaded part of a conversation, in the order in which it arrived.

import { isTail, turnOf } from "./tails.js";

/** @import { SentenceQueue } from "./sentences.js" */
/** @import { Attempt, ChatBlocks, Delivery, Entry, Reply, ReplyText, ToolCall, ToolFields } from "./types.js" */

/** @param {ChatBlocks} frame */
const isReplyText = (frame) => frame.role === "assistant" && !!frame.reply_id && !frame.source && !frame.reply_tail;

/** @param {ChatBlocks} frame */
const textOf = (frame) => frame.blocks.map((block) => (block.type === "text" ? block.text : "")).join("");

/** @param {Entry} entry */
const frameOf = (entry) => ("frame" in entry ? entry.frame : undefined);

/** @param {Entry} entry */
const isProgress = (entry) => frameOf(entry)?.kind === "progress";

/** @param {ChatBlocks} frame @param {boolean} live @returns {Delivery | ReplyText} */
function entryOf(frame, live) {
  const fields = { frame, live, revision: 0, turn: turnOf(frame.reply_tail ?? frame) };
  if (!isReplyText(frame)) return { type: "delivery", ...fields };
  const text = textOf(frame);
  return { type: "text", text, shown: live ? 0 : text.length, ...fields };
}

export class Transcript {
  /** @type {Entry[]} */
  entries = [];
  /** Whether the host has rows below `oldest`. */
  more = false;
  /** The `seq` from which history is loaded with no gap. */
  oldest = Infinity;

  /** @type {Map<string, Delivery | ReplyText>} by delivery id */
  #deliveries = new Map();
  /** @type {Map<string | undefined, Delivery | ReplyText>} by plugin */
  #progress = new Map();
  /** @type {ReplyText | undefined} the text that is streaming and not yet kept */
  #draft;
  #draftIsResent = false;
  #queue;

  /** @param {SentenceQueue} queue */
  constructor(queue) {
    this.#queue = queue;
  }

  /** @param {string} deliveryId */
  has(deliveryId) {
    return this.#deliveries.has(deliveryId);
  }

  /** @param {ChatBlocks} frame @param {boolean} live */
  add(frame, live) {
    if (this.oldest === Infinity && frame.seq) this.oldest = frame.seq;
    // Nothing else says that the work behind a progress line is over.
    if (frame.role === "user" && this.#progress.size > 0) this.#remove(isProgress);

    let entry = this.#replacedBy(frame);
    if (entry) this.#update(entry, frame);
    else this.entries.push((entry = entryOf(frame, live)));

    if (frame.kind === "progress") this.#progress.set(frame.source, entry);
    else this.#deliveries.set(frame.delivery_id, entry);
    if (entry === this.#draft) this.#draft = undefined;
    if (entry.type === "text") this.#queue.add(entry);
  }

  /** @param {ChatBlocks[]} frames @param {boolean} more */
  addOlder(frames, more) {
    const older = [];
    for (const frame of frames.filter(({ delivery_id }) => !this.has(delivery_id))) {
      const entry = entryOf(frame, false);
      this.#deliveries.set(frame.delivery_id, entry);
      older.push(entry);
    }
    this.entries = [...older, ...this.entries];
    this.oldest = frames[0]?.seq ?? this.oldest;
    this.more = more && frames.length > 0;
  }

  /** @param {Attempt & {text: string}} delta */
  stream(delta) {
    if (!this.#draft) {
      this.#draft = { type: "text", text: "", shown: 0, live: true, revision: 0, turn: turnOf(delta) };
      this.entries.push(this.#draft);
    }
    const draft = this.#draft;
    draft.text = this.#draftIsResent ? delta.text : draft.text + delta.text;
    draft.shown = Math.min(draft.shown, draft.text.length);
    this.#draftIsResent = false;
    this.#queue.add(draft);
  }

  /** @param {ToolFields} call @param {string | undefined} turn */
  startTool(call, turn) {
    if (!this.#tool(call))
      this.entries.push({ ...call, type: "tool", state: "running", turn, live: true, revision: 0 });
  }

  /** @param {ToolFields} call */
  endTool(call) {
    const entry = this.#tool(call);
    if (!entry) return;
    entry.state = call.error ? "failed" : "done";
    entry.error = call.error;
    entry.revision++;
  }

  /** Clears away what only a running reply has. @param {Reply} reply */
  endReply(reply) {
    const turn = turnOf(reply);
    this.#remove((entry) => entry.turn === turn && (entry === this.#draft || isProgress(entry)));
    this.#stopTools((entry) => entry.turn === turn, reply.outcome === "completed" ? "done" : "stopped");
  }

  /** Squares what is shown with the host, after the replay of a new connection. @param {Reply | undefined} latest */
  resume(latest) {
    const running = latest && !latest.outcome ? turnOf(latest) : undefined;
    if (latest?.outcome) this.endReply(latest);
    const isOver = (/** @type {Entry} */ entry) => entry.turn !== undefined && entry.turn !== running;
    this.#remove((entry) => isOver(entry) && (entry === this.#draft || isProgress(entry)));
    this.#stopTools(isOver, "stopped");
    // The replay would have numbered a tail whose acknowledgement had arrived.
    this.#remove((entry) => isTail(entry) && !frameOf(entry)?.seq);
    this.#draftIsResent = this.#draft !== undefined;
  }

  /** @param {Attempt} attempt */
  retract(attempt) {
    const turn = turnOf(attempt);
    this.#remove((entry) => entry.turn === turn);
  }

  /** Unloads all but the latest entries. @param {number} keep */
  trim(keep) {
    const old = new Set(this.entries.slice(0, -keep).filter((entry) => entry !== this.#draft));
    for (const entry of old) {
      const seq = frameOf(entry)?.seq;
      if (!seq) continue;
      this.oldest = Math.max(this.oldest, seq + 1);
      this.more = true;
    }
    this.#remove((entry) => old.has(entry));
  }

  /** @param {ChatBlocks} frame */
  #replacedBy(frame) {
    if (frame.kind === "progress") return this.#progress.get(frame.source);
    const keepsDraft = isReplyText(frame) && this.#draft?.turn === turnOf(frame);
    return this.#deliveries.get(frame.delivery_id) ?? (keepsDraft ? this.#draft : undefined);
  }

  /** @param {Delivery | ReplyText} entry @param {ChatBlocks} frame */
  #update(entry, frame) {
    // A tail comes again only to gain its `seq`; drawing it anew would restart its animation.
    if (JSON.stringify(entry.frame?.blocks) !== JSON.stringify(frame.blocks)) entry.revision++;
    entry.frame = frame;
    entry.turn = turnOf(frame.reply_tail ?? frame);
    if (entry.type !== "text") return;
    entry.text = textOf(frame);
    entry.shown = Math.min(entry.shown, entry.text.length);
    this.#draftIsResent = false;
  }

  /** @param {ToolFields} call */
  #tool({ call_id }) {
    const found = this.entries.findLast((entry) => entry.type === "tool" && entry.call_id === call_id);
    return /** @type {ToolCall | undefined} */ (found);
  }

  /** @param {(entry: Entry) => boolean} matches @param {ToolCall["state"]} state */
  #stopTools(matches, state) {
    for (const entry of this.entries) {
      if (entry.type !== "tool" || entry.state !== "running" || !matches(entry)) continue;
      entry.state = state;
      entry.revision++;
    }
  }

  /** @param {(entry: Entry) => boolean} matches */
  #remove(matches) {
    this.entries = this.entries.filter((entry) => {
      if (!matches(entry)) return true;
      const frame = frameOf(entry);
      if (frame?.kind === "progress") this.#progress.delete(frame.source);
      else if (frame) this.#deliveries.delete(frame.delivery_id);
      if (entry === this.#draft) this.#draft = undefined;
      return false;
    });
  }
}
