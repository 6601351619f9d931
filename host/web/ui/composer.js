// Where the person writes a message and attaches files.

import { Attachments } from "./attachments.js";
import { h, setText } from "./dom.js";
import { iconButton } from "./icons.js";
import { Suggestions } from "./suggestions.js";

/** @import { Api } from "../client.js" */
/** @import { MediaBlock } from "../client/types.js" */
/** @import { Commands } from "./commands.js" */

/** @typedef {{text: string, blocks: MediaBlock[]}} Draft */

export class Composer {
  #input = h("textarea", { rows: 1, dir: "auto", "aria-label": "Message", enterkeyhint: "send" });
  #send = iconButton("send", "Send", { type: "submit", class: "icon-button primary" });
  #stop = iconButton("stop", "Stop", { class: "icon-button stop", hidden: true, onclick: () => this.#stopReply() });
  #problem = h("p", { class: "problem", role: "alert" });
  /** Set when the person sent the message while a file was still on its way. */
  #sendWhenUploaded = false;
  #attachments;
  #suggestions;
  #options;

  /**
   * @param {{api: Api, session: string, commands: Commands, onSend: (draft: Draft) => void, onStop: () => void}} options
   */
  constructor(options) {
    const { api, session, commands } = options;
    this.#options = options;
    this.#attachments = new Attachments(api, session, () => this.#attachmentsChanged());
    this.#suggestions = new Suggestions(this.#input, commands, (message) => this.propose(message));
    this.#input.placeholder = commands.builtin ? "Type / for commands" : "Write a message";
    this.#input.addEventListener("input", () => this.#edited());
    this.#input.addEventListener("keydown", (event) => this.#key(event));
    this.#input.addEventListener("paste", (event) => this.#paste(event));

    const picker = h("input", { type: "file", multiple: true, hidden: true });
    picker.addEventListener("change", () => {
      this.attach([...(picker.files ?? [])]);
      picker.value = "";
    });
    const attach = iconButton("attach", "Attach files", { onclick: () => picker.click() });
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      this.#submit();
    };
    this.element = h(
      "form",
      { class: "composer", onsubmit },
      this.#suggestions.element,
      this.#problem,
      this.#attachments.element,
      h("div", { class: "composer-line" }, attach, picker, this.#input, this.#stop, this.#send),
    );
    this.#edited();
  }

  /** @returns {Draft} */
  get draft() {
    return { text: this.#input.value, blocks: this.#attachments.blocks };
  }

  /** @param {boolean} busy whether there is a reply to stop */
  setBusy(busy) {
    if (!busy && document.activeElement === this.#stop) this.focus();
    this.#stop.hidden = !busy;
  }

  focus() {
    this.#input.focus();
  }

  /** @param {File[]} files */
  attach(files) {
    for (const file of files) this.#attachments.upload(file);
  }

  /** Fills in a command, with its first text argument selected so that typing replaces it. @param {string} message */
  propose(message) {
    this.#input.value = message;
    this.#edited();
    this.focus();
    const [start, end] = /": "([^"]*)"/d.exec(message)?.indices?.[1] ?? [message.length, message.length];
    this.#input.setSelectionRange(start, end);
  }

  /** Puts a message back, ahead of whatever has been typed since. @param {Draft} draft @param {string} [problem] */
  restore({ text, blocks }, problem = "") {
    this.#input.value = [text, this.#input.value].filter(Boolean).join("\n");
    for (const block of blocks) this.#attachments.restore(block);
    this.#edited();
    setText(this.#problem, problem);
  }

  close() {
    this.#attachments.clear();
  }

  get #isEmpty() {
    return !this.#input.value.trim() && this.#attachments.blocks.length === 0 && !this.#attachments.uploading;
  }

  #edited() {
    this.#suggestions.update();
    this.#send.disabled = this.#isEmpty;
    // Browsers without `field-sizing` grow by the line.
    this.#input.rows = Math.min(this.#input.value.split("\n", 8).length, 8);
  }

  #attachmentsChanged() {
    this.#send.disabled = this.#isEmpty;
    if (this.#sendWhenUploaded && !this.#attachments.uploading) this.#submit();
  }

  /** @param {KeyboardEvent} event */
  #key(event) {
    // An input method uses Enter and Escape for its own candidates.
    if (event.isComposing) return;
    if (this.#suggestions.handleKey(event)) {
      event.preventDefault();
    } else if (event.key === "Enter" && !event.shiftKey) {
      event.preventDefault();
      this.#submit();
    } else if (event.key === "Escape" && !this.#stop.hidden) {
      this.#stopReply();
    }
  }

  /** @param {ClipboardEvent} event */
  #paste(event) {
    const data = event.clipboardData;
    // Office programs put a picture of the copied text beside it.
    if (!data?.files.length || (data.types.includes("text/html") && data.getData("text/plain"))) return;
    event.preventDefault();
    this.attach([...data.files]);
  }

  #stopReply() {
    this.#options.onStop();
    this.focus();
  }

  #submit() {
    const { uploading, failed } = this.#attachments;
    this.#sendWhenUploaded = uploading;
    this.#send.classList.toggle("waiting", uploading);
    if (uploading || this.#isEmpty) return;
    setText(this.#problem, failed ? "Remove the file that could not be attached, then send again." : "");
    if (failed) return;
    this.#options.onSend({ text: this.#input.value.trim(), blocks: this.#attachments.blocks });
    this.#input.value = "";
    this.#attachments.clear();
    this.#edited();
  }
}
