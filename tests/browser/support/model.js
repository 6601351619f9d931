// An OpenAI-compatible server that gives scripted answers. It also serves the sample media, as another site would.

import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createServer } from "node:http";
import { basename, join } from "node:path";
import { json } from "node:stream/consumers";
import { SAMPLES } from "./host.js";

/** Among the pieces of an answer, it holds the stream until `open` is called. */
export function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return Object.assign(opened, { open });
}

export const says = (...pieces) => ({ pieces, finish: "stop" });

/** An answer that calls the probe with these steps, after any text in `pieces`. */
export const calls = (steps, ...pieces) => ({ pieces, steps, finish: "tool_calls" });

export const refuses = (message) => ({ refusal: message });

export class Model {
  /** The bodies of the chat requests. */
  requests = [];
  /** The paths of the requests under /site/. */
  visits = [];
  #answers = [];
  #server = createServer((request, response) => this.#handle(request, response).catch(() => response.destroy()));

  async start() {
    await once(this.#server.listen(0, "127.0.0.1"), "listening");
    this.address = `127.0.0.1:${this.#server.address().port}`;
    this.site = `http://${this.address}/site`;
  }

  stop() {
    this.#server.close();
    this.#server.closeAllConnections();
  }

  /** Queues answers. With none left, the model says "Noted." */
  will(...answers) {
    this.#answers.push(...answers);
  }

  /** How many images the latest request held. */
  get imagesSeen() {
    const parts = this.requests.at(-1).messages.flatMap(({ content }) => content ?? []);
    return parts.filter((part) => part.type === "image_url").length;
  }

  async #handle(request, response) {
    if (request.url.startsWith("/site/")) {
      this.visits.push(request.url);
      const bytes = await readFile(join(SAMPLES, basename(request.url))).catch(() => undefined);
      response.writeHead(bytes ? 200 : 404).end(bytes);
    } else if (request.url === "/v1/chat/completions") {
      this.requests.push(await json(request));
      await this.#answer(this.#answers.shift() ?? says("Noted."), response);
    } else {
      response.writeHead(404).end();
    }
  }

  async #answer({ pieces, steps, finish, refusal }, response) {
    if (refusal) {
      response
        .writeHead(400, { "Content-Type": "application/json" })
        .end(JSON.stringify({ error: { message: refusal } }));
      return;
    }
    const send = (delta, finish_reason = null) =>
      response.write(`data: ${JSON.stringify({ choices: [{ index: 0, delta, finish_reason }] })}\n\n`);
    response.writeHead(200, { "Content-Type": "text/event-stream" }).flushHeaders();
    for (const piece of pieces) {
      if (typeof piece === "string") send({ content: piece });
      else await piece;
    }
    if (steps) {
      const call = { name: "probe__run", arguments: JSON.stringify({ steps }) };
      send({ tool_calls: [{ index: 0, id: `call${this.requests.length}`, type: "function", function: call }] });
    }
    send({}, finish);
    response.end("data: [DONE]\n\n");
  }
}
