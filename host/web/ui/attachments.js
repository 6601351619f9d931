// The files that will go with the next message. Each is uploaded as soon as it is added.

import { fill, h } from "./dom.js";
import { formatSize, messageOf } from "./format.js";
import { icon, iconButton } from "./icons.js";

/** @import { Api } from "../client.js" */
/** @import { MediaBlock } from "../client/types.js" */

/** @typedef {{node: HTMLElement, upload: AbortController, block?: MediaBlock, failed?: boolean}} Attachment */

export class Attachments {
  element = h("ul", { class: "attachments", "aria-label": "Attachments" });

  /** @type {Set<Attachment>} */
  #all = new Set();
  #api;
  #session;
  #onChange;

  /** @param {Api} api @param {string} session @param {() => void} onChange */
  constructor(api, session, onChange) {
    this.#api = api;
    this.#session = session;
    this.#onChange = onChange;
  }

  get blocks() {
    return [...this.#all].flatMap(({ block }) => block ?? []);
  }

  get uploading() {
    return [...this.#all].some(({ block, failed }) => !block && !failed);
  }

  get failed() {
    return [...this.#all].some(({ failed }) => failed);
  }

  /** @param {File} file */
  async upload(file) {
    const attachment = this.#add();
    const progress = h("progress", { value: 0, "aria-label": `Uploading ${file.name}` });
    this.#draw(attachment, file.name, icon("file"), progress);
    try {
      const onProgress = (/** @type {number} */ fraction) => (progress.value = fraction);
      this.#stored(
        attachment,
        await this.#api.upload(this.#session, file, { signal: attachment.upload.signal, onProgress }),
      );
    } catch (error) {
      attachment.failed = true;
      this.#draw(
        attachment,
        file.name,
        icon("warning"),
        h("small", { class: "problem", role: "alert" }, messageOf(error)),
      );
    }
  }

  /** Takes back a file that the host already has. @param {MediaBlock} block */
  restore(block) {
    this.#stored(this.#add(), block);
  }

  clear() {
    for (const attachment of this.#all) this.#remove(attachment);
  }

  #add() {
    /** @type {Attachment} */
    const attachment = { node: h("li"), upload: new AbortController() };
    this.#all.add(attachment);
    this.element.append(attachment.node);
    return attachment;
  }

  /** @param {Attachment} attachment */
  #remove(attachment) {
    this.#all.delete(attachment);
    attachment.upload.abort();
    attachment.node.remove();
  }

  /** @param {Attachment} attachment @param {MediaBlock} block */
  #stored(attachment, block) {
    attachment.block = block;
    const preview = block.type === "image" ? h("img", { src: block.url, alt: "" }) : icon("file");
    this.#draw(
      attachment,
      block.name ?? block.type,
      preview,
      h("small", {}, block.size == null ? block.mime : formatSize(block.size)),
    );
  }

  /** @param {Attachment} attachment @param {string} name @param {Element} preview @param {Element} status */
  #draw(attachment, name, preview, status) {
    if (!this.#all.has(attachment)) return;
    const onclick = () => {
      this.#remove(attachment);
      this.#onChange();
    };
    fill(
      attachment.node,
      preview,
      h("div", {}, h("strong", {}, name), status),
      iconButton("close", `Remove ${name}`, { onclick }),
    );
    this.#onChange();
  }
}
