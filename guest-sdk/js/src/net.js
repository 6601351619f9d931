// HTTP, within the `net` grant. The host adds the secrets.

import * as host from "cattery:plugin/net";
import { adopt, toBytes, toJson, toText } from "./encoding.js";
import { call } from "./errors.js";
import { refuseUnknown } from "./options.js";

/**
 * @typedef {object} FetchOptions
 * @property {string} [method] By default GET, or POST if there is a body.
 * @property {Record<string, string>} [headers]
 * @property {string | import("./encoding.js").Bytes} [body]
 * @property {unknown} [json] A body to send as JSON.
 */

/**
 * Sends a request, follows redirects, and returns the whole response.
 * @param {string | URL} url
 * @param {FetchOptions} [options]
 */
export function fetch(url, { method, headers = {}, body, json, ...rest } = {}) {
  refuseUnknown(rest);
  const sent = new Map(Object.entries(headers).map(([name, value]) => [name.toLowerCase(), value]));
  if (json !== undefined && !sent.has("content-type")) sent.set("content-type", "application/json");
  const content = json === undefined ? body : toJson(json);
  const response = call(() =>
    host.fetch({
      method: method ?? (content == null ? "GET" : "POST"),
      url: String(url),
      headers: [...sent],
      body: toBytes(content ?? ""),
    }),
  );

  /** @type {Map<string, string>} */
  const received = new Map();
  for (const [name, value] of response.headers) {
    received.set(name, received.has(name) ? `${received.get(name)}, ${value}` : value);
  }
  return {
    status: response.status,
    ok: response.status >= 200 && response.status < 300,
    /** Names are in lower case; repeated headers are joined by commas. */
    headers: Object.fromEntries(received),
    body: adopt(response.body),
    text: () => toText(response.body),
    json: () => JSON.parse(toText(response.body)),
  };
}
