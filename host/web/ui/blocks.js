// The content of a delivery: text, images, players and downloads.

import { h } from "./dom.js";
import { formatSize } from "./format.js";
import { icon } from "./icons.js";
import { markdown } from "./markdown.js";
import { viewImage } from "./viewer.js";

/** @import { Block, MediaBlock } from "../client/types.js" */

/** The host sends no other kind; one that slipped through could run script as a link. @param {string} url */
export const isMediaUrl = (url) => /^(\/media\/|https?:\/\/)/i.test(url);

/** @param {string} text */
export const plainText = (text) => h("p", { class: "plain", dir: "auto" }, text);

/** @param {string} text */
export const richText = (text) => h("div", { class: "prose" }, markdown(text));

/** @param {MediaBlock} block @param {string} [remark] */
function download({ type, url, mime, name, size }, remark) {
  const details = [remark ?? mime, size != null && formatSize(size)].filter(Boolean).join(" · ");
  return h(
    "a",
    { class: "download", href: url, download: name ?? "", target: "_blank", rel: "noopener" },
    icon("file"),
    h("span", {}, h("strong", {}, name ?? `Download ${type}`), h("small", {}, details)),
    icon("download"),
  );
}

/** @param {MediaBlock} block @returns {HTMLElement} */
function media(block) {
  const { type, url, caption, name } = block;
  if (type === "file") return download(block);
  const onerror = () => node.replaceWith(download(block, `This ${type} cannot be shown here`));
  const label = caption ?? name;
  /** @type {HTMLElement} */
  const node =
    type === "image"
      ? h(
          "button",
          { type: "button", class: "picture", title: "Enlarge", onclick: () => viewImage(block) },
          h("img", { src: url, alt: label ?? "Image", onerror }),
        )
      : h(type, {
          src: url,
          controls: true,
          preload: "metadata",
          playsinline: type === "video",
          "aria-label": label,
          onerror,
        });
  return node;
}

/**
 * Control blocks, and types that this page does not know, show nothing.
 * @param {Block[]} blocks
 * @param {(text: string) => HTMLElement} renderText
 */
export function renderBlocks(blocks, renderText) {
  return blocks.flatMap((block) => {
    if (block.type === "text") return block.text ? [renderText(block.text)] : [];
    if (block.type === "control" || !["image", "audio", "video", "file"].includes(block.type)) return [];
    if (!isMediaUrl(block.url)) return [];
    return [
      h(
        "figure",
        { class: block.type },
        media(block),
        block.caption && h("figcaption", { dir: "auto" }, block.caption),
      ),
    ];
  });
}
