// One session on the screen: joins its client to the log, the caption, the player and the composer.

import { Client } from "../client.js";
import { Announcer } from "./announcer.js";
import { Caption } from "./caption.js";
import { Composer } from "./composer.js";
import { arrange, h, setText } from "./dom.js";
import { acceptDrops } from "./drop.js";
import { Log } from "./log.js";
import { Modes } from "./modes.js";
import { Player } from "./player.js";
import { ReplyStatus } from "./reply-status.js";
import { perTab } from "./storage.js";
import { toast, toastError } from "./toasts.js";
import { welcome } from "./welcome.js";

/** @import { Api } from "../client.js" */
/** @import { Frame, UserMessage } from "../client/types.js" */
/** @import { Commands } from "./commands.js" */
/** @import { Draft } from "./composer.js" */

const CONNECTION = {
  connecting: "",
  online: "",
  offline: "Reconnecting… What you send now goes out when the host is back.",
  refused: "The host refused to open this chat.",
};

export class Chat {
  #announcer = new Announcer();
  #caption = new Caption();
  #player = new Player();
  #modes = new Modes(() => this.#applyModes());
  #status = new ReplyStatus(() => this.#retry());
  #connection = h("p", { class: "connection", role: "status" });
  #listening = new AbortController();
  /** @type {HTMLElement | undefined} */
  #welcome;
  #options;
  #client;
  #log;
  #composer;

  /** The buttons that belong in the page's header. */
  controls = [this.#modes.compactButton, this.#modes.collapseButton];

  /**
   * @param {object} options
   * @param {Api} options.api
   * @param {string} options.session
   * @param {Commands} options.commands
   * @param {() => void} options.onHistory called when the session's title or place in the list may have changed
   */
  constructor(options) {
    const { api, session, commands } = options;
    this.#options = options;
    this.session = session;
    /** @type {{draft?: Draft, unsent?: UserMessage[]}} */
    const { draft, unsent } = JSON.parse(perTab.get(`chat.${session}`) ?? "{}");
    this.#client = new Client({
      api,
      session,
      unsent,
      onChange: () => this.#draw(),
      onFrame: (frame) => this.#react(frame),
      onReturn: (message, reason) => this.#composer.restore(message, `Your message was not sent. ${reason}`),
    });
    this.#log = new Log(this.#client);
    this.#composer = new Composer({
      api,
      session,
      commands,
      onSend: (draft) => this.#send(draft),
      onStop: () => this.#client.interrupt(),
    });
    if (draft) this.#composer.restore(draft);

    this.element = h(
      "div",
      { class: "chat" },
      this.#log.element,
      h(
        "div",
        { class: "dock column" },
        this.#connection,
        this.#player.element,
        this.#caption.element,
        this.#composer.element,
        this.#modes.openButton,
      ),
      this.#announcer.element,
    );
    acceptDrops(this.element, (files) => this.#composer.attach(files));
    const { signal } = this.#listening;
    addEventListener("pagehide", () => this.#save(), { signal });
    for (const name of ["online", "focus"]) addEventListener(name, () => this.#client.reconnect(), { signal });
    this.#applyModes();
  }

  focus() {
    this.#composer.focus();
  }

  async refreshTools() {
    await this.#options.commands.refresh();
    this.#welcome = welcome(this.#options.commands, (message) => this.#composer.propose(message));
    this.#draw();
  }

  close() {
    this.#save();
    this.#listening.abort();
    this.#client.close();
    this.#composer.close();
    this.#log.close();
  }

  /** Keeps what was typed across a reload or a visit to another session. */
  #save() {
    const { draft } = this.#composer;
    const { unsent } = this.#client;
    const worthKeeping = draft.text || draft.blocks.length > 0 || unsent.length > 0;
    perTab.set(`chat.${this.session}`, worthKeeping ? JSON.stringify({ draft, unsent }) : undefined);
  }

  /** @param {Draft} draft */
  #send({ text, blocks }) {
    this.#client.send(text, blocks);
    this.#log.follow();
  }

  #retry() {
    this.#client.retry();
    this.focus();
  }

  #applyModes() {
    const { surface, compact, collapsed } = this.#modes;
    this.element.dataset.surface = surface;
    this.#log.element.hidden = surface !== "history";
    this.#caption.element.hidden = collapsed || !compact;
    this.#composer.element.hidden = collapsed;
    this.#client.setSurface(surface);
    this.#draw();
  }

  #draw() {
    const client = this.#client;
    const { compact, surface, historyButton } = this.#modes;
    const { entries } = client;
    this.#log.draw(entries);
    if (compact) this.#caption.draw(client.caption);
    this.#status.draw(client);
    this.#composer.setBusy(client.busy && client.status === "online");
    setText(this.#connection, CONNECTION[client.status]);
    this.element.dataset.status = client.status;

    const isEmpty = entries.length === 0 && !client.reply;
    const status = compact ? [] : [this.#status.element];
    arrange(this.#log.end, isEmpty && this.#welcome ? [this.#welcome] : status);
    arrange(this.#caption.footer, compact ? [this.#status.element, historyButton] : []);

    const fresh = this.#announcer.announce(entries);
    if (fresh.length > 0)
      this.#modes.addUnread(fresh.filter(({ type }) => surface === "hidden" || type !== "text").length);
  }

  /** @param {Frame} frame */
  #react(frame) {
    switch (frame.type) {
      case "hud":
        return toast(frame.blocks, frame);
      case "music_play_url":
        return this.#player.play(frame);
      case "error":
        // Signing in again shows the form with the reason.
        if (frame.code === "unauthorized") location.reload();
        // The others are shown at their message or their reply.
        else if (!frame.client_id && !frame.reply_id) toastError(frame.message);
        return;
      case "ready":
        this.refreshTools();
        return this.#options.onHistory();
      case "reset":
        return this.#options.onHistory();
      case "chat_blocks":
        if (frame.seq && this.#client.status === "online") this.#options.onHistory();
    }
  }
}
