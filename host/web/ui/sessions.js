// The operator's list of sessions.

import { addressOf } from "./address.js";
import { confirmLoss } from "./dialog.js";
import { h, patch } from "./dom.js";
import { formatDay } from "./format.js";
import { iconButton } from "./icons.js";
import { toastError } from "./toasts.js";

/** @import { Api } from "../client.js" */
/** @import { Session } from "../client/types.js" */

const PAGE = 50;
/** A busy session asks for a new list at most this often. */
const REFRESH_MS = 500;

/** @param {Session} session */
const nameOf = ({ id, title }) => title || id;

export class SessionList {
  #list = h("ul");
  #more = h("button", { type: "button", class: "quiet", hidden: true, onclick: () => this.#loadMore() }, "Show more");
  element = h("div", { class: "sessions" }, this.#list, this.#more);

  /** @type {Session[]} */
  #sessions = [];
  #pages = 1;
  #current = "";
  #timer = 0;
  #loads = 0;
  #api;
  #listener;

  /** @param {Api} api @param {{onTitle: (title: string) => void, onDeleted: (id: string) => void}} listener */
  constructor(api, listener) {
    this.#api = api;
    this.#listener = listener;
  }

  /** @param {string} id */
  select(id) {
    this.#current = id;
    this.#draw();
  }

  /** If the host is away the chat says so, and the old list stays. */
  refresh() {
    if (this.#timer) return;
    this.#timer = setTimeout(
      () => {
        this.#timer = 0;
        this.#load().catch(console.warn);
      },
      this.#loads === 0 ? 0 : REFRESH_MS,
    );
  }

  #loadMore() {
    this.#pages++;
    this.#load().catch(toastError);
  }

  async #load() {
    const load = ++this.#loads;
    const pages = await Promise.all(
      Array.from({ length: this.#pages }, (_, page) => this.#api.sessions(PAGE, page * PAGE)),
    );
    if (load !== this.#loads) return;
    // A session that moves up meanwhile can be on two pages.
    this.#sessions = [...new Map(pages.flat().map((session) => [session.id, session])).values()];
    this.#more.hidden = pages.at(-1)?.length !== PAGE;
    this.#draw();
  }

  #draw() {
    patch(
      this.#list,
      this.#sessions.map((session) => this.#item(session)),
    );
    const current = this.#sessions.find(({ id }) => id === this.#current);
    // A session that is not listed is new, unless it is further down than the list has loaded.
    const fallback = current || this.#more.hidden ? "New chat" : this.#current;
    this.#listener.onTitle(current?.rows ? nameOf(current) : fallback);
  }

  /** @param {Session} session */
  #item(session) {
    const name = nameOf(session);
    const details = [formatDay(session.updated_at), session.parent && "started by a plugin"]
      .filter(Boolean)
      .join(" · ");
    return h(
      "li",
      {},
      h(
        "a",
        { href: addressOf(session.id), title: session.id, "aria-current": session.id === this.#current && "page" },
        h("span", { dir: "auto" }, name),
        h("small", {}, details),
      ),
      iconButton("download", `Export ${name}`, { onclick: () => this.#export(session).catch(toastError) }),
      iconButton("trash", `Delete ${name}`, { onclick: () => this.#delete(session).catch(toastError) }),
    );
  }

  /** The route needs the token in a header, which a plain link cannot send. @param {Session} session */
  async #export({ id }) {
    const href = URL.createObjectURL(await this.#api.exportSession(id));
    h("a", { href, download: `${id}.jsonl` }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
  }

  /** @param {Session} session */
  async #delete(session) {
    const detail = `“${nameOf(session)}” goes for good, with its media and all that plugins stored or scheduled for it.`;
    if (!(await confirmLoss("Delete this chat?", detail, "Delete"))) return;
    await this.#api.deleteSession(session.id);
    await this.#load();
    this.#listener.onDeleted(session.id);
  }
}
