// Short messages that stand over the page and go by themselves.

import { plainText, renderBlocks } from "./blocks.js";
import { h } from "./dom.js";
import { messageOf } from "./format.js";
import { iconButton } from "./icons.js";

/** @import { Block } from "../client/types.js" */

const LIFE_MS = { info: 7000, error: 15_000 };
const MOST = 4;

export const toasts = h("div", {
  class: "toasts",
  popover: "manual",
  role: "region",
  "aria-label": "Notifications",
  "aria-live": "polite",
});

/** @param {Block[]} blocks @param {{source?: string, level?: "info" | "error"}} [options] */
export function toast(blocks, { source, level = "info" } = {}) {
  const content = renderBlocks(blocks, plainText);
  if (content.length === 0) return;
  /** @type {HTMLElement} */
  const node = h(
    "div",
    { class: `toast ${level}`, role: level === "error" ? "alert" : "status" },
    h("div", {}, source && h("span", { class: "source" }, source), content),
    iconButton("close", "Dismiss", { onclick: () => node.remove() }),
  );
  const leave = () => {
    const playing = [...node.querySelectorAll("audio, video")].some(
      (media) => !(/** @type {HTMLMediaElement} */ (media).paused),
    );
    if (playing || node.matches(":hover, :focus-within")) setTimeout(leave, 1000);
    else node.remove();
  };
  setTimeout(leave, LIFE_MS[level] ?? LIFE_MS.info);
  // Opening it anew lifts it above a dialog.
  if (document.querySelector("dialog[open]")) toasts.togglePopover(false);
  toasts.togglePopover(true);
  toasts.append(node);
  if (toasts.children.length > MOST) toasts.firstElementChild?.remove();
}

/** @param {unknown} error */
export function toastError(error) {
  toast([{ type: "text", text: messageOf(error) }], { level: "error" });
}
