import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { loaded } from "./support/chat.js";
import { SAMPLES } from "./support/host.js";
import { calls, gate, says } from "./support/model.js";
import { openChat, stage } from "./support/stage.js";

const register = (file = "moving.gif") => ({
  op: "register_tail",
  registration_id: file,
  parts: [{ type: "image", file }],
});
const isOffer = (frame) => frame.reply_tail && !frame.seq;
const isKept = (frame) => frame.reply_tail && frame.seq;

/** Asks for a picture, does `meanwhile` before the reply has text, and waits until the page holds the tail. */
async function askForTail({ model, chat, wire }, meanwhile = () => {}) {
  const held = gate();
  model.will(calls([register()]), says(held, "Here it is."));
  await chat.say("A picture, please");
  await wire.seen((frame) => frame.type === "tool_end");
  await meanwhile();
  held.open();
  await wire.seen(isOffer);
  await chat.replied("Here it is.");
  await chat.caughtUp();
}

const askWhileCollapsed = (scene) => askForTail(scene, () => scene.chat.button("Collapse chat").click());

async function assertNeverShown({ host, chat, wire }) {
  await chat.caughtUp();
  assert.equal(await chat.tails.count(), 0);
  assert.deepEqual(wire.ofType("tail_displayed"), []);
  assert.deepEqual((await host.history()).filter(isKept), []);
}

test("a tail waits until the last sentence of its reply has left the queue", async (t) => {
  const { model, page, chat } = await stage(t);
  const sentences = Array.from({ length: 8 }, (_, index) => `This is sentence ${index + 1}.`).join(" ");
  model.will(calls([register()]), says(sentences));
  const drawings = await chat.log.evaluateHandle((log) => {
    const seen = [];
    const record = () =>
      seen.push({ text: log.querySelector(".prose")?.textContent, tail: !!log.querySelector(".tail") });
    new MutationObserver(record).observe(log, { childList: true, subtree: true });
    return seen;
  });

  await chat.say("A picture, please");
  const { bytes } = await loaded(chat.tails.locator("img"));
  assert.deepEqual(bytes, await readFile(join(SAMPLES, "moving.gif")));

  const seen = await page.evaluate((drawn) => drawn, drawings);
  const partial = seen.filter(({ text }) => text && text !== sentences);
  assert.ok(partial.length > 1, "the text came out in steps");
  for (const { text, tail } of partial) {
    assert.match(text, /\.\s?$/);
    assert.equal(tail, false);
  }
});

test("tails follow the reply's last text in the order of registration, and the model never sees them", async (t) => {
  const { model, chat, wire } = await stage(t, { wired: true });
  model.will(calls([register("wide.png"), register("red.png")], "Let me look."), says("Two for you."));
  await chat.say("Pictures, please");
  await wire.seen(isKept, 2);
  await chat.say("Thanks");
  await chat.replied("Noted.");
  await chat.reload();

  assert.deepEqual(await chat.lines(), [
    "user: Pictures, please",
    "reply: Let me look.",
    "reply: Two for you.",
    "tail: [image]",
    "tail: [image]",
    "user: Thanks",
    "reply: Noted.",
  ]);
  assert.deepEqual((await loaded(chat.tails.locator("img").last())).bytes, await readFile(join(SAMPLES, "red.png")));
  assert.equal(model.imagesSeen, 0);
});

test("a collapsed chat holds a tail back until it is opened", async (t) => {
  const scene = await stage(t, { wired: true });
  await askWhileCollapsed(scene);
  await assertNeverShown(scene);

  await scene.chat.button(/Open chat/).click();
  await scene.chat.tails.waitFor();
  await scene.wire.seen(isKept);
});

test("another tab shows a tail only once the original has", async (t) => {
  const scene = await stage(t, { wired: true });
  const { chat: other } = await openChat(t, scene.host);
  await askWhileCollapsed(scene);
  await other.replied("Here it is.");
  await other.shows("mark 1.");
  assert.equal(await other.tails.count(), 0);

  await scene.chat.button(/Open chat/).click();
  await other.tails.waitFor();
});

test("in compact mode a whole caption releases the tail into the closed history, with no overlay", async (t) => {
  const scene = await stage(t, { wired: true });
  const { page, chat, wire } = scene;
  await chat.button("Compact mode").click();
  await askForTail(scene);
  await wire.seen(isKept);

  await chat.caption.getByText("Here it is.").waitFor();
  assert.equal(await page.locator("figure:visible").count(), 0);
  await chat.button(/^History/).click();
  await chat.tails.waitFor();
  assert.deepEqual(await chat.lines(), ["user: A picture, please", "reply: Here it is.", "tail: [image]"]);
});

/** Leaves a tail waiting in compact mode, behind the caption of a newer reply. */
async function replaceCaption(scene) {
  const { host, chat } = scene;
  await chat.button("Compact mode").click();
  await askWhileCollapsed(scene);
  await host.probe([{ op: "push_message", ai_behavior: "respond", parts: [{ type: "text", text: "News" }] }]);
  await chat.replied("Noted.");
  await chat.button(/Open chat/).click();
  await chat.caption.getByText("Noted.").waitFor();
}

test("behind a newer caption a tail waits for the history, blocks no input, and keeps its own place", async (t) => {
  const scene = await stage(t, { wired: true });
  const { model, chat, wire } = scene;
  await replaceCaption(scene);
  model.will(says("Still here."));
  await chat.say("Hello?");
  await chat.caption.getByText("Still here.").waitFor();
  await assertNeverShown(scene);

  await chat.button(/^History/).click();
  await chat.tails.waitFor();
  await wire.seen(isKept);
  const lines = [
    "user: A picture, please",
    "reply: Here it is.",
    "tail: [image]",
    "reply: Noted.",
    "user: Hello?",
    "reply: Still here.",
  ];
  assert.deepEqual(await chat.lines(), lines);
  await chat.reload();
  assert.deepEqual(await chat.lines(), lines);
});

test("a tail that stays collapsed for 120 seconds is dropped and enters no history", async (t) => {
  const scene = await stage(t, { wired: true, clock: true });
  await askWhileCollapsed(scene);
  await scene.page.clock.fastForward(120_000);
  await scene.chat.button(/Open chat/).click();
  await assertNeverShown(scene);
});

test("a tail that stays behind a newer caption for 120 seconds is dropped", async (t) => {
  const scene = await stage(t, { wired: true, clock: true });
  await replaceCaption(scene);
  await scene.page.clock.fastForward(120_000);
  await scene.chat.button(/^History/).click();
  await assertNeverShown(scene);
});

test("a tail that is shown shortly before its expiry stays for good", async (t) => {
  const scene = await stage(t, { wired: true, clock: true });
  const { page, chat, wire } = scene;
  await askWhileCollapsed(scene);
  await page.clock.fastForward(100_000);
  await chat.button(/Open chat/).click();
  await wire.seen(isKept);
  await page.clock.fastForward(120_000);
  await chat.caughtUp();
  assert.equal(await chat.tails.count(), 1);
});

test("a reconnect drops a waiting tail", async (t) => {
  const scene = await stage(t, { wired: true });
  const { chat, wire } = scene;
  await askWhileCollapsed(scene);
  await wire.cut();
  await chat.is("offline");
  wire.mend();
  await chat.is("online");
  await chat.button(/Open chat/).click();
  await assertNeverShown(scene);
});

test("a tail whose acknowledgement was lost leaves the page, as it is in no history", async (t) => {
  const scene = await stage(t, { wired: true });
  const { chat, wire } = scene;
  wire.loses = (frame) => frame.type === "tail_displayed";
  await askForTail(scene);
  await chat.tails.waitFor();
  await wire.cut();
  wire.mend();
  await chat.tails.waitFor({ state: "detached" });
  assert.deepEqual(await chat.lines(), ["user: A picture, please", "reply: Here it is."]);
});

test("a stopped reply shows no tail", async (t) => {
  const scene = await stage(t, { wired: true });
  const { model, chat } = scene;
  model.will(calls([register()]), says("One moment. ", gate()));
  await chat.say("A picture, please");
  await chat.shows("One moment.");
  await chat.button("Stop").click();
  await chat.button("Retry").waitFor();
  await assertNeverShown(scene);
});

test("a retry takes away the old attempt's text and its tail", async (t) => {
  const scene = await stage(t, { wired: true });
  const { model, chat, wire } = scene;
  await askForTail(scene);
  await wire.seen(isKept);
  model.will(says("Words will do."));
  await chat.button("Retry").click();
  await chat.replied("Words will do.");

  const lines = ["user: A picture, please", "reply: Words will do."];
  assert.deepEqual(await chat.lines(), lines);
  await chat.reload();
  assert.deepEqual(await chat.lines(), lines);
});

test("a retry from another tab drops a tail that is still waiting", async (t) => {
  const scene = await stage(t, { wired: true });
  await askWhileCollapsed(scene);
  const { chat: other } = await openChat(t, scene.host);
  await other.button("Retry").click();
  await scene.chat.replied("Noted.");
  await scene.chat.button(/Open chat/).click();
  await assertNeverShown(scene);
});
