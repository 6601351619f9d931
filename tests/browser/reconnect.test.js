import assert from "node:assert/strict";
import { test } from "node:test";
import { gate, says } from "./support/model.js";
import { openChat, stage } from "./support/stage.js";

const isMessage = (frame) => frame.type === "user_message";

test("a reconnect in the middle of a reply loses and doubles none of its text", async (t) => {
  const { model, chat, wire } = await stage(t, { wired: true });
  const [whileAway, afterwards] = [gate(), gate()];
  model.will(says("One. ", whileAway, "Two. ", afterwards, "Three."));
  await chat.say("Count");
  await chat.shows("One.");

  await wire.cut();
  await chat.page.getByText("Reconnecting").waitFor();
  whileAway.open();
  wire.mend();
  await chat.shows("Two.");
  assert.deepEqual(await chat.lines(), ["user: Count", "reply: One. Two. "]);
  afterwards.open();
  await chat.replied("Three.");
  assert.deepEqual(await chat.lines(), ["user: Count", "reply: One. Two. Three."]);
});

test("what happened while the page was away arrives once, a retry included", async (t) => {
  const { host, model, chat, wire } = await stage(t, { wired: true });
  model.will(says("First try."), says("Second try."));
  await chat.say("Hello");
  await chat.replied("First try.");

  await wire.cut();
  const { chat: other } = await openChat(t, host);
  await other.button("Retry").click();
  await other.replied("Second try.");
  await host.probe([{ op: "send_text", text: "Meanwhile" }]);
  wire.mend();
  await chat.shows("Meanwhile");
  assert.deepEqual(await chat.lines(), ["user: Hello", "reply: Second try.", "sent: Meanwhile"]);
});

test("a message that never reached the host is sent again under the same id", async (t) => {
  const { chat, wire } = await stage(t, { wired: true });
  wire.loses = isMessage;
  await chat.say("Hello");
  await chat.shows("Sending");
  await wire.cut();
  wire.mend();

  await chat.replied("Noted.");
  assert.deepEqual(await chat.lines(), ["user: Hello", "reply: Noted."]);
  const [first, second] = wire.ofType("user_message");
  assert.equal(second.client_id, first.client_id);
});

test("a connection that has silently died is replaced, and the message whose echo it lost is not doubled", async (t) => {
  const { model, page, chat, wire } = await stage(t, { wired: true, clock: true });
  wire.loses = (frame) => !isMessage(frame);
  await chat.say("Hello");
  await wire.seen((frame) => frame.type === "reply_end");
  wire.mend();
  await page.clock.fastForward(15_000);

  await chat.replied("Noted.");
  assert.deepEqual(await chat.lines(), ["user: Hello", "reply: Noted."]);
  assert.equal(model.requests.length, 1);
});

test("a message written while the host is down goes out when it is back", async (t) => {
  const { host, model, chat } = await stage(t);
  model.will(says("Before."), says("After."));
  await chat.say("One");
  await chat.replied("Before.");
  await host.stop("SIGKILL");
  await chat.is("offline");
  await chat.say("Two");
  await host.start();
  await chat.replied("After.");
  assert.deepEqual(await chat.lines(), ["user: One", "reply: Before.", "user: Two", "reply: After."]);
});

test("a reload keeps an unsent message and a half-written one", async (t) => {
  const { chat, wire } = await stage(t, { wired: true });
  wire.loses = isMessage;
  await chat.say("Sent");
  await wire.seen(isMessage);
  await chat.input.fill("Half a thou");
  wire.mend();
  await chat.reload();

  await chat.replied("Noted.");
  assert.deepEqual(await chat.lines(), ["user: Sent", "reply: Noted."]);
  assert.equal(await chat.input.inputValue(), "Half a thou");
});

test("a message that the host will not take comes back to the composer", async (t) => {
  const { page, chat } = await stage(t, { config: "[limits]\nframe_kib = 4" });
  const text = "long ".repeat(1000).trim();
  await chat.say(text);
  await page.getByRole("alert").filter({ hasText: "Your message was not sent" }).waitFor();
  assert.equal(await chat.input.inputValue(), text);

  await chat.say("Short");
  await chat.replied("Noted.");
  assert.deepEqual(await chat.lines(), ["user: Short", "reply: Noted."]);
});

test("history that was deleted while the page was away is forgotten", async (t) => {
  const { host, chat, wire } = await stage(t, { wired: true });
  await chat.say("Hello");
  await chat.replied("Noted.");
  await wire.cut();
  await host.api("DELETE", "sessions/main");
  await host.probe([{ op: "send_text", text: "A fresh start" }]);
  wire.mend();
  await chat.shows("A fresh start");
  assert.deepEqual(await chat.lines(), ["sent: A fresh start"]);
});
