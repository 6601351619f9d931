// The user's messages, from the moment they are sent until the host echoes or refuses them.

/** @import { Socket } from "./socket.js" */
/** @import { Unsent, UserMessage } from "./types.js" */

/** A page cannot see pings, so a missing echo is its only sign of a dead connection. */
const ECHO_MS = 15_000;
/** A message that ends every connection it is sent on is given back. */
const TRIES = 3;

/** `crypto.randomUUID` is missing on plain HTTP, which is how a home network reaches the host. @param {number} bytes */
export const randomId = (bytes) =>
  Array.from(crypto.getRandomValues(new Uint8Array(bytes)), (byte) => byte.toString(16).padStart(2, "0")).join("");

export class Outbox {
  /** @type {Map<string, {entry: Unsent, tries: number, timer: number}>} */
  #waiting = new Map();
  #online = false;
  #socket;
  #onReturn;

  /** @param {Socket} socket @param {(message: UserMessage, reason: string) => void} onReturn */
  constructor(socket, onReturn) {
    this.#socket = socket;
    this.#onReturn = onReturn;
  }

  get entries() {
    return Array.from(this.#waiting.values(), ({ entry }) => entry);
  }

  /** @param {UserMessage} message */
  add(message) {
    const entry = /** @type {const} */ ({ type: "unsent", message, live: true, revision: 0 });
    this.#waiting.set(message.client_id, { entry, tries: 0, timer: 0 });
    if (this.#online) this.#send(message.client_id);
  }

  /** Sends whatever the replay did not echo. The host counts a `client_id` once, so this doubles nothing. */
  resume() {
    this.#online = true;
    for (const id of this.#waiting.keys()) this.#send(id);
  }

  pause() {
    this.#online = false;
    for (const { timer } of this.#waiting.values()) clearTimeout(timer);
  }

  /** @param {string} id */
  settle(id) {
    clearTimeout(this.#waiting.get(id)?.timer);
    this.#waiting.delete(id);
  }

  /** @param {string} id @param {string} reason */
  giveBack(id, reason) {
    const waiting = this.#waiting.get(id);
    this.settle(id);
    if (waiting) this.#onReturn(waiting.entry.message, reason);
  }

  /** @param {string} id */
  #send(id) {
    const waiting = this.#waiting.get(id);
    if (!waiting) return;
    if (waiting.tries++ === TRIES) {
      this.giveBack(id, "The connection closed each time that it was sent. If it is very long, attach it as a file.");
      return;
    }
    this.#socket.send({ type: "user_message", ...waiting.entry.message });
    waiting.timer = setTimeout(() => this.#socket.drop(), ECHO_MS);
  }
}
