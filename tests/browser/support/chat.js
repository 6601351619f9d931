// The page, as a person uses it.

export class Chat {
  #marks = 0;

  constructor(page, host) {
    this.page = page;
    this.host = host;
    this.input = page.getByRole("textbox", { name: "Message" });
    this.log = page.locator(".rows");
    this.tails = this.log.locator(".tail");
    this.caption = page.getByRole("region", { name: "Caption" });
    this.toasts = page.getByRole("region", { name: "Notifications" });
  }

  /** Waits for the connection to be `online` or `offline`. */
  is(status) {
    return this.page.locator(`.chat[data-status="${status}"]`).waitFor();
  }

  async reload() {
    await this.page.reload();
    await this.is("online");
  }

  button(name) {
    return this.page.getByRole("button", { name, exact: typeof name === "string" });
  }

  async say(text) {
    await this.input.fill(text);
    await this.input.press("Enter");
  }

  /** Waits for this text in the history. */
  shows(text) {
    return this.log.getByText(text).waitFor();
  }

  /** Waits until a reply with this text is whole, in view or not. */
  replied(text) {
    return this.log.locator('.reply[aria-busy="false"]', { hasText: text }).waitFor({ state: "attached" });
  }

  /** Waits until the page has drawn all that the host sent before now, so that a test can say what is absent. */
  async caughtUp() {
    const text = `mark ${++this.#marks}.`;
    await this.host.probe([{ op: "notice", text }]);
    await this.log.getByText(text).waitFor({ state: "attached" });
  }

  /** The conversation as lines such as "user: Hello", with media as "[image]". Tools and notices are left out. */
  lines() {
    return this.log.locator(".user, .reply, .tail, .sent, .chip").evaluateAll((rows) =>
      rows.map((row) => {
        const kind = ["unsent", "user", "reply", "tail", "sent", "chip"].find((name) => row.classList.contains(name));
        const parts = [...row.querySelectorAll(".bubble, .prose, figure")];
        return `${kind}: ${parts.map((part) => (part.matches("figure") ? `[${part.className}]` : part.textContent)).join(" ")}`;
      }),
    );
  }
}

/** Waits for an image to load, and returns its width and its bytes. */
export async function loaded(image) {
  const { url, width } = await image.evaluate(async (element) => {
    await element.decode();
    return { url: element.src, width: element.naturalWidth };
  });
  return { width, bytes: Buffer.from(await (await fetch(url)).arrayBuffer()) };
}

/** Waits until an audio or video element has played some of its file. */
export async function playing(media) {
  await media
    .page()
    .waitForFunction((element) => element.played.length > 0 && element.currentTime > 0, await media.elementHandle());
}
