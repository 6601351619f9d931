import assert from "node:assert/strict";
import { readFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { loaded } from "./support/chat.js";
import { SAMPLES } from "./support/host.js";
import { gate } from "./support/model.js";
import { stage } from "./support/stage.js";

async function choose({ page, chat }, files) {
  const [chooser] = await Promise.all([page.waitForEvent("filechooser"), chat.button("Attach files").click()]);
  await chooser.setFiles(files);
}

/** What the browser hands to a page for a pasted or dropped file. */
const transferOf = (page, name, bytes) =>
  page.evaluateHandle(
    ([name, bytes]) => {
      const transfer = new DataTransfer();
      transfer.items.add(new File([new Uint8Array(bytes)], name));
      return transfer;
    },
    [name, [...bytes]],
  );

const notes = { name: "notes.txt", mimeType: "text/plain", buffer: Buffer.from("Buy fish") };

test("a chosen image goes with the message, to the history and to the model", async (t) => {
  const scene = await stage(t);
  const { model, chat } = scene;
  await choose(scene, join(SAMPLES, "sideways.jpg"));
  await chat.say("What is this?");
  await chat.replied("Noted.");

  assert.deepEqual(await chat.lines(), ["user: What is this? [image]", "reply: Noted."]);
  assert.ok((await loaded(chat.log.locator(".user img"))).width > 0);
  assert.equal(model.imagesSeen, 1);
});

test("files can be pasted, dropped and taken out again, and need no text", async (t) => {
  const scene = await stage(t);
  const { model, page, chat } = scene;
  const pasted = await transferOf(page, "screenshot.png", await readFile(join(SAMPLES, "blue.png")));
  await chat.input.evaluate(
    (input, clipboardData) => input.dispatchEvent(new ClipboardEvent("paste", { clipboardData })),
    pasted,
  );
  await page
    .locator(".chat")
    .dispatchEvent("drop", { dataTransfer: await transferOf(page, "買い物.txt", notes.buffer) });
  await choose(scene, notes);
  await chat.button("Remove notes.txt").click();
  await chat.button("Send").click();
  await chat.replied("Noted.");

  assert.deepEqual(await chat.lines(), ["user: [image] [file]", "reply: Noted."]);
  assert.match(JSON.stringify(model.requests[0].messages), /買い物\.txt/);
  assert.equal(await page.getByRole("list", { name: "Attachments" }).getByRole("listitem").count(), 0);
});

test("an upload shows its progress, and a message that is sent meanwhile waits for it", async (t) => {
  const scene = await stage(t);
  const { page, chat } = scene;
  const held = gate();
  await page.route(/\/api\/media\?/, (route) => held.then(() => route.continue()));
  await choose(scene, notes);
  await page.getByRole("progressbar", { name: "Uploading notes.txt" }).waitFor();
  await chat.say("My list");
  await chat.caughtUp();
  assert.deepEqual(await chat.lines(), []);

  held.open();
  await chat.replied("Noted.");
  assert.deepEqual(await chat.lines(), ["user: My list [file]", "reply: Noted."]);
});

test("a file past a limit is refused by the limit's name, and the message is not sent without it", async (t) => {
  const scene = await stage(t, { config: "[limits]\nartifact_mib = 1" });
  const { page, chat } = scene;
  await choose(scene, { ...notes, buffer: Buffer.alloc(3 << 20, "a") });
  await page.getByRole("alert").filter({ hasText: "artifact_mib" }).waitFor();
  await chat.say("My list");
  await page.getByRole("alert").filter({ hasText: "Remove the file" }).waitFor();

  await chat.button("Remove notes.txt").click();
  await chat.button("Send").click();
  await chat.replied("Noted.");
  assert.deepEqual(await chat.lines(), ["user: My list", "reply: Noted."]);
});
