import assert from "node:assert/strict";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { loaded } from "./support/chat.js";
import { calls, gate, says } from "./support/model.js";
import { stage } from "./support/stage.js";

test("sent media has its caption, and a file downloads under its own name", async (t) => {
  const { host, page, chat } = await stage(t);
  await writeFile(join(host.folder, "data/plugins/probe/Übersicht 猫.csv"), "a,b\n1,2\n");
  await host.probe([
    { op: "send_image", source: "red.png", caption: "A red dot" },
    { op: "send_audio", source: "tone.wav", caption: "A tone" },
    { op: "send_video", source: "clip.webm", caption: "A clip" },
    { op: "send_file", source: "Übersicht 猫.csv", caption: "The numbers" },
  ]);

  const link = chat.log.getByRole("link", { name: /Übersicht 猫\.csv/ });
  const [download] = await Promise.all([page.waitForEvent("download"), link.click()]);
  assert.equal(download.suggestedFilename(), "Übersicht 猫.csv");
  assert.equal(await readFile(await download.path(), "utf8"), "a,b\n1,2\n");
  assert.deepEqual(await chat.lines(), ["sent: [image]", "sent: [audio]", "sent: [video]", "sent: [file]"]);
  assert.deepEqual(await chat.log.locator("figcaption").allTextContents(), [
    "A red dot",
    "A tone",
    "A clip",
    "The numbers",
  ]);
});

test("an image opens in the viewer, and Escape gives the focus back", async (t) => {
  const { host, page, chat } = await stage(t);
  await host.probe([{ op: "send_image", source: "wide.png", caption: "A wide view" }]);
  await chat.button("A wide view").press("Enter");

  const viewer = page.getByRole("dialog", { name: "Image viewer" });
  await loaded(viewer.getByRole("img", { name: "A wide view" }));
  assert.ok((await viewer.locator("img").boundingBox()).width > (await chat.log.locator("img").boundingBox()).width);
  await page.keyboard.press("Escape");
  await viewer.waitFor({ state: "detached" });
  assert.equal(await chat.log.locator(".picture:focus").count(), 1);
});

test("progress changes in place and goes with its reply, while a notice stays", async (t) => {
  const { model, chat } = await stage(t);
  const held = gate();
  const steps = [
    { op: "progress", text: "Step 1 of 2" },
    { op: "notice", text: "Skipped a part" },
    { op: "progress", text: "Step 2 of 2" },
  ];
  model.will(calls(steps), says(held, "Done."));
  await chat.say("Work");
  await chat.shows("Step 2 of 2");
  assert.deepEqual(await chat.log.locator(".aside p").allTextContents(), ["Step 2 of 2", "Skipped a part"]);

  held.open();
  await chat.button("Retry").waitFor();
  assert.deepEqual(await chat.log.locator(".aside p").allTextContents(), ["Skipped a part"]);
});

test("hidden and control content shows nothing, and transient content is gone after a reload", async (t) => {
  const { host, chat } = await stage(t);
  await host.probe([
    { op: "send_text", text: "For the model", visible: false },
    { op: "send", blocks: [{ type: "control", name: "expression", data: { face: "smile" } }] },
    { op: "send_text", text: "For now", history_policy: "transient" },
    { op: "send_text", text: "For good" },
  ]);
  await chat.shows("For good");
  assert.deepEqual(await chat.lines(), ["sent: For now", "sent: For good"]);
  await chat.reload();
  assert.deepEqual(await chat.lines(), ["sent: For good"]);
});
