// A WebSocket of JSON frames that comes back after it closes.

/** @import { Frame } from "./types.js" */

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 8000;

/** @typedef {{onOpen: () => void, onFrame: (frame: Frame) => void, onClose: () => void}} Listener */

export class Socket {
  #url;
  #listener;
  /** @type {WebSocket | undefined} */
  #socket;
  #pause = FIRST_PAUSE_MS;
  #timer = 0;

  /** @param {string} url @param {Listener} listener */
  constructor(url, listener) {
    this.#url = url;
    this.#listener = listener;
    this.open();
  }

  /** Connects now, unless it is connected or connecting. */
  open() {
    if (this.#socket) return;
    clearTimeout(this.#timer);
    this.#socket = Object.assign(new WebSocket(this.#url), {
      onopen: () => this.#listener.onOpen(),
      onclose: () => this.drop(),
      onmessage: (/** @type {MessageEvent<string>} */ { data }) => {
        const frame = JSON.parse(data);
        if (frame.type === "ready") this.#pause = FIRST_PAUSE_MS;
        this.#listener.onFrame(frame);
      },
    });
  }

  /** @param {object} frame */
  send(frame) {
    if (this.#socket?.readyState === WebSocket.OPEN) this.#socket.send(JSON.stringify(frame));
  }

  /** Gives up on this connection and makes another. */
  drop() {
    this.close();
    // The jitter keeps all of a restarted host's clients from arriving together.
    this.#timer = setTimeout(() => this.open(), this.#pause * (0.5 + Math.random() / 2));
    this.#pause = Math.min(this.#pause * 2, LONGEST_PAUSE_MS);
    this.#listener.onClose();
  }

  close() {
    clearTimeout(this.#timer);
    if (this.#socket) Object.assign(this.#socket, { onopen: null, onclose: null, onmessage: null }).close();
    this.#socket = undefined;
  }
}
