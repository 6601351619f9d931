// The host's HTTP API.

/** @import { ChatBlocks, Host, LogLine, MediaBlock, Plugin, Session, Tool } from "./types.js" */

export class ApiError extends Error {
  /** @param {string} code @param {string} message */
  constructor(code, message) {
    super(message);
    this.code = code;
  }
}

const unreachable = () => new ApiError("unreachable", "The host cannot be reached. Is cattery running?");

/** @param {number} status @param {string} body */
function refusal(status, body) {
  try {
    const { code, message } = JSON.parse(body).error;
    return new ApiError(code, message);
  } catch {
    // A proxy in between answers in its own way.
    return new ApiError(status === 401 ? "unauthorized" : "failed", `The host answered with status ${status}.`);
  }
}

/** A template tag that escapes each value, since session ids and file names may hold anything.
 * @param {TemplateStringsArray} parts @param {...(string | number)} values */
const route = (parts, ...values) => String.raw(parts, ...values.map(encodeURIComponent));

export class Api {
  /** @param {string} origin such as `http://127.0.0.1:7411` @param {string} token */
  constructor(origin, token) {
    this.origin = origin;
    this.token = token;
  }

  /** @returns {Promise<Host>} */
  host() {
    return this.#json("GET", "host");
  }

  /** @returns {Promise<Tool[]>} */
  tools() {
    return this.#json("GET", "tools");
  }

  /** @param {number} limit @param {number} offset @returns {Promise<Session[]>} */
  sessions(limit, offset) {
    return this.#json("GET", route`sessions?limit=${limit}&offset=${offset}`);
  }

  /** @param {string} session @param {number} before @returns {Promise<{frames: ChatBlocks[], more: boolean}>} */
  messages(session, before) {
    return this.#json("GET", route`sessions/${session}/messages?before=${before}&limit=100`);
  }

  /** @param {string} session */
  async exportSession(session) {
    return (await this.#request("GET", route`sessions/${session}/export`)).blob();
  }

  /** @param {string} session */
  async deleteSession(session) {
    await this.#request("DELETE", route`sessions/${session}`);
  }

  /** @returns {Promise<Plugin[]>} */
  plugins() {
    return this.#json("GET", "plugins");
  }

  /** @param {string} plugin @param {{enabled?: boolean, settings?: unknown}} change @returns {Promise<Plugin>} */
  changePlugin(plugin, change) {
    return this.#json("PATCH", route`plugins/${plugin}`, change);
  }

  /** @param {string} plugin @param {number} [after] @returns {Promise<LogLine[]>} */
  logs(plugin, after) {
    return this.#json("GET", route`plugins/${plugin}/logs` + (after === undefined ? "" : `?after=${after}`));
  }

  /**
   * Runs a tool or an entry.
   * @param {string} plugin @param {{kind: string, name: string}} handler @param {string} session @param {unknown} input
   * @returns {Promise<unknown>}
   */
  async call(plugin, { kind, name }, session, input) {
    const path = route`plugins/${plugin}/${kind === "entry" ? "entries" : "call"}/${name}?session=${session}`;
    return (await this.#json("POST", path, input)).result;
  }

  /**
   * Stores an attachment. It uses XMLHttpRequest because `fetch` reports no upload progress.
   * @param {string} session @param {File} file
   * @param {{signal: AbortSignal, onProgress: (fraction: number) => void}} options
   * @returns {Promise<MediaBlock>}
   */
  async upload(session, file, { signal, onProgress }) {
    const request = new XMLHttpRequest();
    request.open("POST", `${this.origin}/api/${route`media?session=${session}&name=${file.name}`}`);
    request.setRequestHeader("Authorization", `Bearer ${this.token}`);
    request.upload.onprogress = ({ loaded, total }) => onProgress(total ? loaded / total : 0);
    signal.addEventListener("abort", () => request.abort());
    await new Promise((resolve) => {
      request.onloadend = resolve;
      request.send(file);
    });
    signal.throwIfAborted();
    if (request.status === 0) throw unreachable();
    if (request.status >= 300) throw refusal(request.status, request.responseText);
    return JSON.parse(request.responseText);
  }

  /** @param {string} method @param {string} path @param {unknown} [body] */
  async #json(method, path, body) {
    return (await this.#request(method, path, body)).json();
  }

  /** @param {string} method @param {string} path @param {unknown} [body] */
  async #request(method, path, body) {
    const headers = new Headers({ Authorization: `Bearer ${this.token}` });
    if (body !== undefined) headers.set("Content-Type", "application/json");
    const response = await fetch(`${this.origin}/api/${path}`, { method, headers, body: JSON.stringify(body) }).catch(
      () => {
        throw unreachable();
      },
    );
    if (!response.ok) throw refusal(response.status, await response.text());
    return response;
  }
}
