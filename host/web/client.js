// The protocol client of one session. It touches no DOM, so any frontend can import it; see docs/web-page.md.

import { Outbox, randomId } from "./client/outbox.js";
import { SentenceQueue } from "./client/sentences.js";
import { Socket } from "./client/socket.js";
import { WaitingTails, captionOf, placeTails, turnOf } from "./client/tails.js";
import { Transcript } from "./client/transcript.js";

export { Api, ApiError } from "./client/api.js";
export { randomId } from "./client/outbox.js";
export { isSettled } from "./client/sentences.js";

/** @import { Api } from "./client/api.js" */
/** @import { Surface } from "./client/tails.js" */
/** @import { ChatBlocks, Entry, Frame, MediaBlock, Ready, Reply, UserMessage } from "./client/types.js" */

/**
 * @typedef {object} Options
 * @property {Api} api
 * @property {string} session
 * @property {() => void} onChange Draw before you return: tails are released on the strength of it.
 * @property {(frame: Frame) => void} [onFrame] Gets every frame, for toasts, playback and control blocks.
 * @property {(message: UserMessage, reason: string) => void} [onReturn] The host did not store this message.
 * @property {UserMessage[]} [unsent] What an earlier client of this session left in `unsent`.
 */

/** A burst of frames is drawn once. A timer, unlike an animation frame, also runs in a background tab. */
const DRAW_MS = 8;

export class Client {
  /** @type {"connecting" | "online" | "offline" | "refused"} */
  status = "connecting";
  /** @type {Reply | undefined} The latest reply. */
  reply;

  #options;
  #socket;
  #outbox;
  #queue = new SentenceQueue(() => this.#changed());
  #transcript = new Transcript(this.#queue);
  #tails = new WaitingTails();
  /** @type {Surface} */
  #surface = "history";
  /** @type {string | undefined} Set once a whole page of history has arrived, and with it a place to resume from. */
  #epoch;
  #seq = 0;
  #drawTimer = 0;

  /** @param {Options} options */
  constructor(options) {
    this.#options = options;
    this.#socket = new Socket(`${options.api.origin.replace(/^http/, "ws")}/ws`, {
      onOpen: () => this.#hello(),
      onClose: () => this.#disconnected("offline"),
      onFrame: (frame) => {
        this.#receive(frame);
        this.#changed();
        options.onFrame?.(frame);
      },
    });
    this.#outbox = new Outbox(this.#socket, (message, reason) => options.onReturn?.(message, reason));
    for (const message of options.unsent ?? []) this.#outbox.add(message);
  }

  /** What to draw, from top to bottom. @returns {Entry[]} */
  get entries() {
    const placed = placeTails(this.#transcript.entries, this.more);
    return placed.filter((entry) => entry.type !== "text" || entry.shown > 0).concat(this.#outbox.entries);
  }

  /** What compact mode shows. */
  get caption() {
    return captionOf(this.#transcript.entries);
  }

  /** Whether `loadOlder` has anything to load. */
  get more() {
    return this.#transcript.more;
  }

  /** Whether a reply is running, or its text is still in the sentence queue. */
  get busy() {
    return (this.reply !== undefined && !this.reply.outcome) || this.#queue.busy;
  }

  /** The messages that the host has not echoed yet. */
  get unsent() {
    return this.#outbox.entries.map(({ message }) => message);
  }

  /** Says what the person can see. Tails wait while their text is out of view. @param {Surface} surface */
  setSurface(surface) {
    this.#surface = surface;
    this.#changed();
  }

  /** @param {string} text @param {MediaBlock[]} [blocks] */
  send(text, blocks = []) {
    this.#outbox.add({ client_id: randomId(16), text, blocks });
    this.#changed();
  }

  interrupt() {
    if (this.reply && !this.reply.outcome) this.#socket.send({ type: "interrupt" });
    this.#queue.flush();
  }

  retry() {
    this.#socket.send({ type: "retry" });
  }

  async loadOlder() {
    const transcript = this.#transcript;
    const { oldest } = transcript;
    if (!transcript.more) return;
    const { frames, more } = await this.#options.api.messages(this.#options.session, oldest);
    // After a trim, or a second call, this page no longer joins what is loaded.
    if (transcript.oldest === oldest) transcript.addOlder(frames, more);
    this.#changed();
  }

  /** Unloads all but the latest entries, which `loadOlder` brings back. @param {number} keep */
  trim(keep) {
    // A waiting tail needs its text.
    if (this.#tails.size > 0) return;
    this.#transcript.trim(keep);
    this.#changed();
  }

  /** Cuts short the pause before the next attempt to connect. */
  reconnect() {
    if (this.status === "offline") this.#socket.open();
  }

  close() {
    this.#socket.close();
    this.#queue.flush();
    this.#disconnected("offline");
    clearTimeout(this.#drawTimer);
  }

  #hello() {
    if (this.#epoch === undefined) this.#forget();
    this.#socket.send({
      type: "hello",
      token: this.#options.api.token,
      session: this.#options.session,
      capabilities: ["reply_tail_v1"],
      time_zone: Intl.DateTimeFormat().resolvedOptions().timeZone,
      ...(this.#epoch !== undefined && { epoch: this.#epoch, after: this.#seq }),
    });
  }

  /** @param {"offline" | "refused"} status */
  #disconnected(status) {
    this.status = status;
    this.#tails.drop();
    this.#outbox.pause();
    this.#changed();
  }

  #forget() {
    this.#queue.flush();
    this.#tails.drop();
    this.#transcript = new Transcript(this.#queue);
    this.#seq = 0;
    this.reply = undefined;
  }

  /** @param {Frame} frame */
  #receive(frame) {
    if ("seq" in frame) this.#seq = Math.max(this.#seq, frame.seq ?? 0);
    switch (frame.type) {
      case "ready":
        return this.#ready(frame);
      case "reset":
        // During a replay, the latest page and `ready` are still to come.
        this.#epoch = this.status === "online" ? frame.epoch : undefined;
        return this.#forget();
      case "chat_blocks":
        return this.#delivery(frame);
      case "reply_start":
        this.reply = { reply_id: frame.reply_id, attempt: frame.attempt };
        return;
      case "text_delta":
        return this.#transcript.stream(frame);
      case "tool_start":
        return this.#transcript.startTool(frame, this.reply && turnOf(this.reply));
      case "tool_end":
        return this.#transcript.endTool(frame);
      case "reply_end":
        this.reply = frame;
        if (frame.outcome !== "completed" && frame.outcome !== "truncated") this.#queue.flush();
        return this.#transcript.endReply(frame);
      case "retract":
        this.#queue.flush();
        this.#tails.drop(turnOf(frame));
        return this.#transcript.retract(frame);
      case "error":
        if (frame.client_id) return this.#outbox.giveBack(frame.client_id, frame.message);
        if (this.status === "online" || !["unauthorized", "forbidden", "invalid"].includes(frame.code)) return;
        // The same `hello` would be refused again.
        this.#socket.close();
        return this.#disconnected("refused");
    }
  }

  /** @param {Ready} frame */
  #ready(frame) {
    if (this.#epoch === undefined) this.#transcript.more = frame.more;
    this.#epoch = frame.epoch;
    this.status = "online";
    this.reply = frame.last_reply ?? undefined;
    this.#transcript.resume(this.reply);
    this.#outbox.resume();
  }

  /** @param {ChatBlocks} frame */
  #delivery(frame) {
    if (frame.client_id) this.#outbox.settle(frame.client_id);
    if (frame.reply_tail && !frame.seq && !this.#transcript.has(frame.delivery_id)) this.#tails.add(frame);
    else this.#transcript.add(frame, this.status === "online");
  }

  #changed() {
    this.#drawTimer ||= setTimeout(() => this.#draw(), DRAW_MS);
  }

  /** Text is drawn before its tails are released, and tails before they are acknowledged. */
  #draw() {
    this.#drawTimer = 0;
    this.#options.onChange();
    const due = this.#tails.takeDue(this.#transcript.entries, this.#surface);
    if (due.length === 0) return;
    for (const frame of due) this.#transcript.add(frame, true);
    this.#options.onChange();
    for (const { delivery_id } of due) this.#socket.send({ type: "tail_displayed", delivery_id });
  }
}
