// A button that copies text.

import { fill } from "./dom.js";
import { icon, iconButton } from "./icons.js";

/**
 * @param {string} label
 * @param {string} text
 * @returns {HTMLElement | undefined} nothing on plain HTTP, where browsers offer no clipboard
 */
export function copyButton(label, text) {
  if (!navigator.clipboard) return undefined;
  const button = iconButton("copy", label, {
    onclick: async () => {
      const copied = await navigator.clipboard.writeText(text).then(
        () => true,
        () => false,
      );
      fill(button, icon(copied ? "check" : "warning"));
      setTimeout(() => fill(button, icon("copy")), 1500);
    },
  });
  return button;
}
