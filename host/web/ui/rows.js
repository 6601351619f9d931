// How each entry of the conversation looks.

import { isSettled } from "../client.js";
import { plainText, renderBlocks, richText } from "./blocks.js";
import { copyButton } from "./copy.js";
import { fill, h } from "./dom.js";
import { formatTime } from "./format.js";
import { icon } from "./icons.js";
import { streamMarkdown } from "./markdown.js";

/** @import { Block, ChatBlocks, Entry, ReplyText, ToolCall } from "../client/types.js" */

const ENDINGS = { interrupted: "Stopped", failed: "Cut short by an error", truncated: "Cut at the length limit" };

/** @param {number} at */
const time = (at) => h("time", { datetime: new Date(at).toISOString() }, formatTime(at));

/** Sighted readers can tell from the layout. @param {string} name */
const speaker = (name) => h("span", { class: "unseen" }, `${name}: `);

/** @param {string | undefined} plugin */
const source = (plugin) => plugin && h("span", { class: "source" }, plugin);

/** @param {Block[]} blocks @param {Node | string} status @param {string} [user] */
function userRow(blocks, status, user) {
  const bubble = (/** @type {string} */ text) =>
    h("div", { class: text.startsWith("/") ? "bubble command" : "bubble" }, plainText(text));
  return h(
    "article",
    { class: "row user" },
    speaker(user ?? "You"),
    renderBlocks(blocks, bubble),
    h("div", { class: "meta" }, user, status),
  );
}

/** @param {ChatBlocks} frame */
function deliveryRow(frame) {
  if (frame.role === "user") return userRow(frame.blocks, time(frame.at), frame.user);
  const isStatus = frame.kind !== "message";
  const content = renderBlocks(frame.blocks, isStatus ? plainText : richText);
  if (content.length === 0) return undefined;
  if (isStatus) return h("article", { class: `row aside ${frame.kind}` }, source(frame.source), content);
  if (frame.reply_tail) return h("article", { class: "row assistant tail" }, content);
  if (frame.role === "assistant") {
    return h(
      "article",
      { class: "row assistant sent" },
      speaker("Assistant"),
      content,
      h("div", { class: "meta" }, time(frame.at), frame.source && h("span", {}, `from ${frame.source}`)),
    );
  }
  return h(
    "article",
    { class: "row chip" },
    h("header", {}, icon("plug"), source(frame.source), time(frame.at)),
    content,
  );
}

/** @param {ToolCall} call */
function toolRow({ plugin, tool, state, error }) {
  const marks = {
    running: h("span", { class: "spinner" }),
    done: icon("check"),
    failed: icon("warning"),
    stopped: icon("stop"),
  };
  return h(
    "article",
    { class: `row assistant tool ${state}` },
    h(
      "div",
      { class: "tool-line" },
      marks[state],
      source(plugin),
      " ",
      h("code", {}, tool),
      h("span", { class: "unseen" }, ` ${state}`),
    ),
    error && h("p", { class: "plain problem" }, error),
  );
}

/** Streaming text is patched in place, so that a selection survives it. @param {ReplyText} entry @param {HTMLElement} [row] */
function textRow(entry, row) {
  row ??= h(
    "article",
    { class: "row assistant reply" },
    speaker("Assistant"),
    h("div", { class: "prose" }),
    h("div", { class: "meta" }),
  );
  const [, prose, meta] = row.children;
  streamMarkdown(prose, entry.text.slice(0, entry.shown));
  row.setAttribute("aria-busy", String(!isSettled(entry)));
  if (entry.frame && isSettled(entry)) {
    const { incomplete, at } = entry.frame;
    fill(
      meta,
      incomplete && h("span", { class: "ending" }, ENDINGS[incomplete]),
      time(at),
      copyButton("Copy reply", entry.text),
    );
  }
  return row;
}

/**
 * @param {Entry} entry
 * @param {HTMLElement} [previous] its row at an earlier revision
 * @returns {HTMLElement | undefined} nothing for a delivery that has nothing to show
 */
export function renderRow(entry, previous) {
  switch (entry.type) {
    case "text":
      return textRow(entry, previous);
    case "tool":
      return toolRow(entry);
    case "delivery":
      return deliveryRow(entry.frame);
    case "unsent": {
      const row = userRow([{ type: "text", text: entry.message.text }, ...entry.message.blocks], "Sending…");
      row.classList.add("unsent");
      return row;
    }
  }
}
