// Modal dialogs. The browser traps the focus in them and gives it back.

import { h } from "./dom.js";

/** @import { Attributes, Child } from "./dom.js" */

/** Opens a dialog that a click outside closes too. @param {Attributes} attributes @param {...Child} content */
export function openDialog(attributes, ...content) {
  const dialog = h("dialog", attributes, ...content);
  // Selecting text and letting go outside is a click on the dialog as well.
  let pressedOutside = false;
  dialog.addEventListener("pointerdown", (event) => (pressedOutside = event.target === dialog));
  dialog.addEventListener("click", (event) => pressedOutside && event.target === dialog && dialog.close());
  dialog.addEventListener("close", () => dialog.remove());
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** @param {string} question @param {string} detail @param {string} action @returns {Promise<boolean>} */
export function confirmLoss(question, detail, action) {
  const dialog = openDialog(
    { class: "confirm", "aria-label": question },
    h(
      "form",
      { method: "dialog" },
      h("h2", {}, question),
      h("p", {}, detail),
      h(
        "div",
        { class: "actions" },
        h("button", { autofocus: true }, "Cancel"),
        h("button", { class: "danger", value: "yes" }, action),
      ),
    ),
  );
  return new Promise((resolve) => dialog.addEventListener("close", () => resolve(dialog.returnValue === "yes")));
}
