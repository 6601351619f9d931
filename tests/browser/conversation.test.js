import assert from "node:assert/strict";
import { test } from "node:test";
import { calls, gate, refuses, says } from "./support/model.js";
import { stage } from "./support/stage.js";

test("a reply streams, and stopping it keeps and marks what was written", async (t) => {
  const { model, page, chat } = await stage(t);
  await page.getByText("scripted", { exact: true }).waitFor();
  model.will(says("Once upon a time. ", "There was a", gate()));
  await chat.say("A story");
  await chat.shows("Once upon a time. There was a");
  await chat.input.press("Escape");

  await chat.shows("Stopped");
  await chat.reload();
  await chat.shows("Stopped");
  assert.deepEqual(await chat.lines(), ["user: A story", "reply: Once upon a time. There was a"]);
});

test("a new message interrupts the running reply", async (t) => {
  const { model, chat } = await stage(t);
  model.will(says("Let me think. ", gate()), says("Of course."));
  await chat.say("First");
  await chat.shows("Let me think.");
  await chat.say("Second");
  await chat.replied("Of course.");
  assert.deepEqual(
    (await chat.lines()).map((line) => line.trim()),
    ["user: First", "reply: Let me think.", "user: Second", "reply: Of course."],
  );
});

test("a model server's failure is shown with its cause, and the reply can be retried", async (t) => {
  const { model, page, chat } = await stage(t);
  model.will(refuses("No such model is loaded"), says("Back again."));
  await chat.say("Hello");
  const failure = page.getByRole("alert").filter({ hasText: "No such model is loaded" });
  await failure.waitFor();
  await chat.reload();
  await failure.waitFor();

  await chat.button("Retry").click();
  await chat.replied("Back again.");
  assert.equal(await failure.count(), 0);
  assert.deepEqual(await chat.lines(), ["user: Hello", "reply: Back again."]);
});

test("a tool shows while it runs, and with its error when it fails", async (t) => {
  const { model, chat } = await stage(t);
  model.will(calls([{ op: "fail", message: "The kettle is empty" }]), calls([{ op: "sleep", ms: 50_000 }]));
  await chat.say("Tea");
  await chat.log.locator(".tool.failed", { hasText: "The kettle is empty" }).waitFor();
  assert.match(await chat.log.locator(".tool.running").textContent(), /^probe run/);
  await chat.button("Stop").click();
  await chat.log.locator(".tool.running").waitFor({ state: "detached" });
});

test("Markdown becomes headings, lists, tables, quotes and code that can be copied", async (t) => {
  const { model, page, chat } = await stage(t, { browser: { permissions: ["clipboard-read", "clipboard-write"] } });
  const code = 'fn main() {\n    println!("*hi* <b>");\n}';
  const text = [
    "# Plan",
    "Use **bold and *both***, ~~not this~~, `a * b`, snake_case_name and 2 * 3 * 4.",
    "3. Third\n   - inner\n4. Fourth",
    "| Cat | Age |\n|---|--:|\n| Tom | 3 |",
    "> Quoted",
    "```rust\n" + code + "\n```",
    "The end.",
  ];
  model.will(says(text.join("\n\n")));
  await chat.say("Show me");
  await chat.replied("The end.");

  const texts = (selector) => chat.log.locator(`.prose ${selector}`).allTextContents();
  assert.deepEqual(await texts("h2"), ["Plan"]);
  assert.equal((await texts("> p"))[0], "Use bold and both, not this, a * b, snake_case_name and 2 * 3 * 4.");
  assert.deepEqual(await texts(":is(strong, em, del, p > code)"), ["bold and both", "both", "not this", "a * b"]);
  assert.deepEqual(await texts('ol[start="3"] > li > p'), ["Third", "Fourth"]);
  assert.deepEqual(await texts("ol ul li"), ["inner"]);
  assert.deepEqual(await texts(":is(th, td).right"), ["Age", "3"]);
  assert.deepEqual(await texts("blockquote"), ["Quoted"]);
  await chat.button("Copy code").click();
  assert.equal(await page.evaluate(() => navigator.clipboard.readText()), code);
});

test("Markdown that grows a character at a time looks at each step as it would whole", async (t) => {
  const { page } = await stage(t);
  const text = [
    "# Title\r\nOne\n\nTwo\na | b\n- | -x\nc | d\n-|-\n1 | 2\n",
    "1. one\n\n2. two\n\n   more\n\n3 is text\n---\n> quote\n> on\n",
    "```js\na\n\nb\n\n```x\n```\n- item\n\n- item\n\nThe **end**.",
  ].join("\n");
  const differing = await page.evaluate(async (text) => {
    const { markdown, streamMarkdown } = await import("/web/ui/markdown.js");
    const [streamed, whole] = [document.createElement("div"), document.createElement("div")];
    const steps = [...Array.from(text, (_, at) => text.slice(0, at + 1)), "Another\n\ntext"];
    return steps.filter((step) => {
      streamMarkdown(streamed, step);
      whole.replaceChildren(...markdown(step));
      return !streamed.isEqualNode(whole);
    });
  }, text);
  assert.deepEqual(differing, []);
});

test("a screen reader hears a reply once, when it is whole", async (t) => {
  const { model, page, chat } = await stage(t);
  const announced = page.locator('.chat > [aria-live="polite"] p');
  const held = gate();
  model.will(says("One. ", held, "Two."));
  await chat.say("Count");
  await chat.shows("One.");
  assert.deepEqual(await announced.allTextContents(), []);
  held.open();
  await chat.button("Retry").waitFor();
  assert.deepEqual(await announced.allTextContents(), ["Assistant: One. Two."]);
});

test("on a phone nothing is wider than the screen, and the sessions are in a drawer", async (t) => {
  const phone = { viewport: { width: 360, height: 700 }, isMobile: true, hasTouch: true };
  const { host, model, page, chat } = await stage(t, { browser: phone });
  const long = "w".repeat(300);
  model.will(says(`${long}\n\n\`\`\`\n${long}\n\`\`\`\n\n| a | b |\n|-|-|\n| ${long} | The end. |`));
  await chat.say(long);
  await chat.replied("The end.");
  await host.probe([
    { op: "send_image", source: "wide.png" },
    { op: "send_video", source: "clip.webm" },
    { op: "send_audio", source: "tone.wav" },
  ]);
  await chat.log.locator("audio").waitFor();
  const widths = await page.locator("html, .scroller").evaluateAll((boxes) => boxes.map((box) => box.scrollWidth));
  assert.deepEqual(widths, [360, 360]);

  assert.equal(await chat.button("New chat").count(), 0);
  await chat.button("Menu").tap();
  await chat.button("New chat").tap();
  await page.getByText("Make yourself at home").waitFor();
  assert.equal(await chat.button("New chat").count(), 0);
});

test("the page follows the system's dark mode until the person picks the other", async (t) => {
  const { page, chat } = await stage(t, { browser: { colorScheme: "dark" } });
  const isDark = () => page.evaluate(() => Number(/\d+/.exec(getComputedStyle(document.body).backgroundColor)) < 128);
  assert.equal(await isDark(), true);
  await chat.button("Switch between light and dark").click();
  await chat.reload();
  assert.equal(await isDark(), false);
});
