import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { loaded, playing } from "./support/chat.js";
import { SAMPLES, TOKEN } from "./support/host.js";
import { says } from "./support/model.js";
import { newPage, stage, startHost } from "./support/stage.js";

const push = (ai_behavior, ...parts) => ({ op: "push_message", visibility: ["chat"], ai_behavior, parts });
const red = { type: "image", file: "red.png", mime: "image/png" };
const allow = (url) => ({ type: "ui_action", action: "media_allowlist_add", http_urls: [url] });
const play = (url, media_type) => ({ type: "ui_action", action: "media_play_url", url, media_type });
const act = (...parts) => ({ op: "push_message", ai_behavior: "blind", parts });

test("a blind image is a chip with the plugin's name, and the model does not get it", async (t) => {
  const { host, model, chat } = await stage(t);
  await host.probe([push("blind", { type: "text", text: "Before" }, red, { type: "text", text: "After" })]);

  const chip = chat.log.locator(".chip");
  assert.deepEqual((await loaded(chip.locator("img"))).bytes, await readFile(join(SAMPLES, "red.png")));
  assert.equal(await chip.locator(".source").textContent(), "probe");
  assert.deepEqual(await chat.lines(), ["chip: Before [image] After"]);
  await chat.say("Did you see that?");
  await chat.replied("Noted.");
  assert.equal(model.imagesSeen, 0);
});

test("with respond, the same chip appears and the model answers about the image", async (t) => {
  const { host, model, chat } = await stage(t);
  model.will(says("What a red dot."));
  await host.probe([push("respond", red)]);
  await chat.replied("What a red dot.");
  assert.deepEqual(await chat.lines(), ["chip: [image]", "reply: What a red dot."]);
  assert.equal(model.imagesSeen, 1);
});

test("an external image is dropped, and an uploaded one reaches both the chat and the model", async (t) => {
  const { host, model, chat } = await stage(t);
  const [receipt] = await host.probe([push("respond", { type: "image", url: `${model.site}/red.png` })]);
  assert.deepEqual(new Set(receipt.dropped.map(({ path }) => path)), new Set(["chat", "model"]));
  await chat.caughtUp();
  assert.deepEqual(await chat.lines(), []);

  await host.probe([{ op: "upload", file: "red.png" }, push("respond", { type: "image", step: 0 })]);
  await chat.replied("Noted.");
  assert.ok((await loaded(chat.log.locator(".chip img"))).width > 0);
  assert.equal(model.imagesSeen, 1);
  assert.deepEqual(model.visits, []);
});

test("pushed audio plays, whether the model responds or is blind", async (t) => {
  const { host, chat } = await stage(t);
  await host.probe([
    push("blind", { type: "audio", file: "tone.mp3" }),
    push("respond", { type: "audio", file: "tone.wav", mime: "audio/wav" }),
  ]);
  await chat.replied("Noted.");
  assert.deepEqual(await chat.lines(), ["chip: [audio]", "chip: [audio]", "reply: Noted."]);

  for (const audio of await chat.log.locator("audio").all()) {
    await audio.press("Space");
    await playing(audio);
  }
});

test("a pushed video seeks", async (t) => {
  const { host, chat } = await stage(t);
  await host.probe([push("blind", { type: "video", file: "clip.webm" })]);
  const { wanted, reached, width } = await chat.log.locator("video").evaluate(async (video) => {
    const event = (name) => new Promise((resolve) => video.addEventListener(name, resolve));
    if (video.readyState === 0) await event("loadedmetadata");
    const wanted = video.duration * 0.75;
    video.currentTime = wanted;
    await event("seeked");
    return { wanted, reached: video.currentTime, width: video.videoWidth };
  });
  assert.ok(width > 0 && wanted > 0);
  assert.ok(Math.abs(reached - wanted) < 0.05, `it is at ${reached} and not at ${wanted}`);
});

test("a hud push is a toast that goes by itself and leaves nothing in the chat", async (t) => {
  const { host, page, chat } = await stage(t, { clock: true });
  await host.probe([{ ...push("blind", { type: "text", text: "Tea is ready" }), visibility: ["hud"] }]);
  const toast = chat.toasts.getByRole("status");
  assert.equal(await toast.textContent(), "probeTea is ready");
  await page.clock.fastForward(10_000);
  await toast.waitFor({ state: "detached" });
  assert.deepEqual(await chat.lines(), []);
});

test("the player plays an allowed URL, audio or video, until it is closed", async (t) => {
  const { host, model, page, chat } = await stage(t);
  const player = page.getByRole("region", { name: "Player" });
  await chat.input.click();

  await host.probe([act(allow(`${model.site}/tone.wav`), play(`${model.site}/tone.wav`, "audio/wav"))]);
  await playing(player.locator("audio"));
  await host.probe([act(allow(`${model.site}/clip.webm`), play(`${model.site}/clip.webm`))]);
  await playing(player.locator("video.has-picture"));
  assert.equal(await player.locator("audio").count(), 0);

  await host.probe([act(allow(`${model.site}/missing.mp3`), play(`${model.site}/missing.mp3`))]);
  await player.getByText("could not be played").waitFor();
  await chat.button("Close player").click();
  await player.waitFor({ state: "hidden" });
});

test("where autoplay is blocked, the player shows a play button", async (t) => {
  const { host, model } = await startHost(t);
  const url = `${model.site}/tone.wav`;
  // Any look into the page counts as a gesture, so until the browser has refused, the test watches only its requests.
  const page = await newPage(t);
  const connected = page.waitForRequest(/\/api\/tools$/);
  await page.goto(`${host.origin}/#token=${TOKEN}`);
  await connected;
  await Promise.all([page.waitForRequest(url), host.probe([act(allow(url), play(url, "audio/wav"))])]);

  const player = page.getByRole("region", { name: "Player" });
  const button = player.getByRole("button", { name: "Play", exact: true });
  await button.click();
  await playing(player.locator("audio"));
  await button.waitFor({ state: "hidden" });
});

test("a URL that is not allowed, or an HLS stream, gets an error toast and no player", async (t) => {
  const { host, model, page, chat } = await stage(t);
  const stream = `${model.site}/live.m3u8`;
  await host.probe([act(play(`${model.site}/tone.wav`)), act(allow(stream), play(stream))]);
  await chat.toasts.getByRole("alert").nth(1).waitFor();
  assert.equal(await page.getByRole("region", { name: "Player" }).count(), 0);
  assert.deepEqual(model.visits, []);
});

test("the jukebox example shows a picture, a tone and a clip, which play", async (t) => {
  const { page, chat } = await stage(t, { plugins: ["jukebox"], builtin: true });
  await page.keyboard.type("/sh");
  await page.getByRole("option", { name: "/show" }).click();
  await page.keyboard.press("Enter");
  await loaded(chat.log.locator(".chip img"));
  for (const media of [chat.log.locator(".chip audio"), chat.log.locator(".chip video")]) {
    await media.press("Space");
    await playing(media);
  }
});
