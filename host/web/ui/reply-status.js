// What follows the latest reply: a sign of life while it runs, then its failure if any, and the way to retry it.

import { h, setText } from "./dom.js";
import { labelledButton } from "./icons.js";

/** @import { Client } from "../client.js" */

export class ReplyStatus {
  #writing = h(
    "div",
    { class: "writing", role: "img", "aria-label": "The assistant is writing" },
    h("i"),
    h("i"),
    h("i"),
  );
  #problem = h("p", { class: "plain problem", role: "alert" });
  #retry;

  /** @param {() => void} onRetry */
  constructor(onRetry) {
    this.#retry = labelledButton("retry", "Retry", { onclick: onRetry });
    this.element = h("div", { class: "reply-status" }, this.#writing, this.#problem, this.#retry);
  }

  /** @param {Client} client */
  draw({ reply, busy, status, unsent }) {
    const online = status === "online";
    this.#writing.hidden = !busy || !online;
    this.#retry.hidden = !reply || busy || !online || unsent.length > 0;
    setText(
      this.#problem,
      reply?.outcome === "failed" ? `The reply failed: ${reply.error ?? "no cause was given."}` : "",
    );
  }
}
