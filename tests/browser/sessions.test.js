import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { test } from "node:test";
import { openChat, stage, startHost } from "./support/stage.js";

/** Sends the texts "Row 1" to "Row <count>". */
async function fill(host, count) {
  for (let done = 0; done < count; done += 500) {
    const length = Math.min(500, count - done);
    await host.probe(Array.from({ length }, (_, index) => ({ op: "send_text", text: `Row ${done + index + 1}` })));
  }
}

const rows = (first, last) => Array.from({ length: last - first + 1 }, (_, index) => `sent: Row ${first + index}`);
const row = (chat, number) => chat.log.getByText(`Row ${number}`, { exact: true });
const scrollTo = (page, top) => page.locator(".scroller").evaluate((log, top) => log.scrollTo({ top }), top);

async function isInView(chat, number) {
  const { y } = await row(chat, number).boundingBox();
  return y > 0 && y < chat.page.viewportSize().height;
}

test("a new chat starts empty, and the list leads back to the old one and its draft", async (t) => {
  const { page, chat } = await stage(t);
  await chat.say("About cats");
  await chat.replied("Noted.");
  await chat.input.fill("And also");
  await chat.button("New chat").click();
  await page.getByText("Make yourself at home").waitFor();
  await chat.say("About dogs");
  await page.getByRole("heading", { name: "About dogs" }).waitFor();

  await page.getByRole("link", { name: /About cats/ }).click();
  await chat.shows("About cats");
  assert.deepEqual(await chat.lines(), ["user: About cats", "reply: Noted."]);
  assert.equal(await chat.input.inputValue(), "And also");
});

test("a session is exported, and deleted only after a confirmation", async (t) => {
  const session = "sam/küche #1?";
  const { host, page, chat } = await stage(t, { session });
  await chat.say("Remember this");
  await chat.replied("Noted.");
  const link = page.getByRole("link", { name: /Remember this/ });

  await link.hover();
  const [download] = await Promise.all([page.waitForEvent("download"), chat.button("Export Remember this").click()]);
  const exported = (await readFile(await download.path(), "utf8"))
    .trim()
    .split("\n")
    .map((line) => JSON.parse(line));
  assert.deepEqual(
    exported.map(({ fallback_text }) => fallback_text),
    ["Remember this", "Noted."],
  );

  const isListed = async () => (await host.api("GET", "sessions")).some(({ id }) => id === session);
  await chat.button("Delete Remember this").click();
  await chat.button("Cancel").click();
  assert.equal(await isListed(), true);
  await chat.button("Delete Remember this").click();
  await chat.button("Delete").click();
  await link.waitFor({ state: "detached" });
  await page.getByText("Make yourself at home").waitFor();
  assert.equal(await isListed(), false);
});

test("a long history opens at its latest page, and scrolling up adds older ones without moving the view", async (t) => {
  const { host } = await startHost(t);
  await fill(host, 5000);
  const { page, chat } = await openChat(t, host);
  assert.deepEqual(await chat.lines(), rows(4901, 5000));

  for (const top of [4901, 4801, 4701, 4601]) {
    await scrollTo(page, 0);
    await row(chat, top - 100).waitFor();
    assert.ok(await isInView(chat, top));
  }
  assert.deepEqual(await chat.lines(), rows(4501, 4800), "only the rows near the view are in the document");

  await host.probe([{ op: "send_text", text: "Row 5001" }]);
  await scrollTo(page, 1e6);
  await row(chat, 4900).waitFor();
  assert.deepEqual(await chat.lines(), rows(4601, 4900));
  assert.ok(await isInView(chat, 4800));

  await chat.button("Latest").click();
  assert.ok(await isInView(chat, 5001));
});

test("a page that stays open unloads old rows, and pages them back in with no gap", async (t) => {
  const { host, page, chat } = await stage(t);
  await fill(host, 1000);
  await row(chat, 1000).waitFor();
  let pages = 0;
  page.on("request", (request) => (pages += request.url().includes("/messages?")));

  for (let lines = await chat.lines(); pages < 2; lines = await chat.lines()) {
    const first = Number(/\d+/.exec(lines[0]));
    assert.deepEqual(lines, rows(first, first + 299));
    await scrollTo(page, 0);
    await row(chat, first - 1).waitFor();
  }
});

test("the view follows new rows when each pushes out an old one of the same height", async (t) => {
  const { host, page, chat } = await stage(t);
  await fill(host, 320);
  await row(chat, 320).waitFor();
  for (const last of [330, 340]) {
    await host.probe(Array.from({ length: 10 }, (_, n) => ({ op: "send_text", text: `Row ${last - 9 + n}` })));
    await row(chat, last).waitFor();
    await page.evaluate(() => new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn))));
    assert.ok(await isInView(chat, last));
  }
});
