import assert from "node:assert/strict";
import { test } from "node:test";
import { loaded } from "./support/chat.js";
import { stage } from "./support/stage.js";

const stickers = { plugins: ["stickers"], builtin: true };

test("a sticker appears under the reply that asked for it, and is there after a restart", async (t) => {
  const { host, chat, wire } = await stage(t, { ...stickers, wired: true });
  await chat.say('/choose_image {"mood": "glad"}');

  const { bytes } = await loaded(chat.tails.locator("img"));
  const gif = bytes.toString("latin1");
  assert.match(gif, /^GIF89a/);
  assert.ok(gif.split("\x21\xf9\x04").length > 2, "it has several frames");
  const lines = await chat.lines();
  assert.deepEqual(
    lines.map((line) => line.split(":")[0]),
    ["user", "reply", "tail"],
  );

  await wire.seen((frame) => frame.reply_tail && frame.seq);
  await host.stop();
  await host.start();
  await chat.reload();
  assert.deepEqual(await chat.lines(), lines);
  assert.deepEqual((await loaded(chat.tails.locator("img"))).bytes, bytes);
});

test("an empty chat names the built-in model and offers an example that works", async (t) => {
  const { page, chat } = await stage(t, stickers);
  await page.getByText("Built-in command model", { exact: true }).waitFor();

  await page
    .getByRole("list", { name: "Examples" })
    .getByRole("button", { name: /choose_image/ })
    .click();
  assert.equal(await chat.input.inputValue(), '/choose_image {"mood": "glad"}');
  await page.keyboard.press("Enter");
  await chat.tails.waitFor();
  assert.equal(await page.getByRole("list", { name: "Examples" }).count(), 0);
});

test("a command is completed from the keyboard, with its first argument ready to be replaced", async (t) => {
  const { page, chat } = await stage(t, { plugins: ["probe", "stickers"], builtin: true });
  await page.keyboard.type("/");
  await page.getByRole("option", { name: /run_plain/ }).waitFor();
  await page.keyboard.type("cho");
  assert.match(await page.getByRole("option", { selected: true }).textContent(), /^\/choose_image/);

  await page.keyboard.press("Tab");
  await page.keyboard.type("sleepy");
  await page.keyboard.press("Enter");
  await chat.tails.waitFor();
  assert.equal((await chat.lines())[0], 'user: /choose_image {"mood": "sleepy"}');
});

test("the report example shows its chart and offers its table as a download", async (t) => {
  const { page, chat } = await stage(t, { plugins: ["report"], builtin: true });
  await page.getByRole("list", { name: "Examples" }).getByRole("button").first().click();
  await page.keyboard.press("Enter");

  assert.ok((await loaded(chat.log.locator(".sent img"))).width > 100);
  const [download] = await Promise.all([page.waitForEvent("download"), chat.log.locator("a.download").click()]);
  assert.match(download.suggestedFilename(), /\.csv$/);
});
