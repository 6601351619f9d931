// Plays the URL that a plugin asks for. A newer one takes its place.

import { isMediaUrl } from "./blocks.js";
import { fill, h } from "./dom.js";
import { iconButton, labelledButton } from "./icons.js";

/** @import { PlayUrl } from "../client/types.js" */

export class Player {
  element = h("section", { class: "player", "aria-label": "Player", hidden: true });

  /** @param {PlayUrl} request */
  play({ source, url, media_type }) {
    if (!isMediaUrl(url)) return;
    this.stop();
    // A video element plays sound as well, so it serves where the type is not given.
    const media = h(media_type?.startsWith("audio") ? "audio" : "video", {
      src: url,
      controls: true,
      playsinline: true,
    });
    const problem = h("p", { class: "problem", role: "alert" });
    const start = () => media.play().catch((error) => (button.hidden = error.name !== "NotAllowedError"));
    const button = labelledButton("play", "Play", { class: "primary", hidden: true, onclick: start });
    media.onplay = () => (button.hidden = true);
    media.onloadedmetadata = () => media.classList.toggle("has-picture", "videoWidth" in media && media.videoWidth > 0);
    media.onerror = () => {
      media.hidden = button.hidden = true;
      problem.textContent =
        "This could not be played. The address may be wrong, or the format unknown to this browser.";
    };
    const { host, pathname } = new URL(url, location.href);
    const title = url.startsWith("/") ? "" : `${pathname.split("/").at(-1)} · ${host}`;
    fill(
      this.element,
      h(
        "header",
        {},
        h("span", { class: "source" }, source),
        h("span", { class: "title" }, title),
        button,
        iconButton("close", "Close player", { onclick: () => this.stop() }),
      ),
      media,
      problem,
    );
    this.element.hidden = false;
    start();
  }

  /** Media pauses when it leaves the document. */
  stop() {
    fill(this.element);
    this.element.hidden = true;
  }
}
