// Shows an image as large as the window allows.

import { openDialog } from "./dialog.js";
import { h } from "./dom.js";
import { icon, iconButton } from "./icons.js";

/** @import { MediaBlock } from "../client/types.js" */

/** @param {MediaBlock} block */
export function viewImage({ url, caption, name }) {
  const save = { class: "icon-button", href: url, download: name ?? "", target: "_blank", rel: "noopener" };
  const dialog = openDialog(
    { class: "viewer", "aria-label": "Image viewer" },
    h(
      "div",
      { class: "viewer-bar" },
      h("a", { ...save, "aria-label": "Save image", title: "Save image" }, icon("download")),
      iconButton("close", "Close", { autofocus: true, onclick: () => dialog.close() }),
    ),
    h("img", { src: url, alt: caption ?? name ?? "Image" }),
    h("p", {}, caption ?? name),
  );
}
