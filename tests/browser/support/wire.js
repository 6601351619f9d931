// Stands between a page and the host's WebSocket, to watch frames, lose them, or cut the connection.

import { EventEmitter, once } from "node:events";

export class Wire {
  /** Every frame in either direction, lost ones too. */
  frames = [];
  /** Frames for which this is true never arrive. */
  loses = () => false;
  #events = new EventEmitter();
  #ends = [];
  #up = true;

  async attach(page) {
    await page.routeWebSocket(/\/ws$/, (client) => {
      if (!this.#up) return client.close();
      const server = client.connectToServer();
      this.#ends = [client, server];
      client.onMessage((text) => this.#pass(text, server));
      server.onMessage((text) => this.#pass(text, client));
    });
  }

  ofType(type) {
    return this.frames.filter((frame) => frame.type === type);
  }

  /** Waits until `count` frames, past ones included, have passed the test. */
  async seen(test, count = 1) {
    const signal = AbortSignal.timeout(10_000);
    while (this.frames.filter(test).length < count) await once(this.#events, "frame", { signal });
  }

  /** Closes the connection and refuses new ones until `mend`. */
  async cut() {
    this.#up = false;
    await Promise.all(this.#ends.map((end) => end.close()));
  }

  mend() {
    this.#up = true;
    this.loses = () => false;
  }

  #pass(text, to) {
    const frame = JSON.parse(text);
    if (!this.loses(frame)) to.send(text);
    this.frames.push(frame);
    this.#events.emit("frame");
  }
}
