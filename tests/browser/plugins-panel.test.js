import assert from "node:assert/strict";
import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { test } from "node:test";
import { stage } from "./support/stage.js";

async function openPanel(t, options) {
  const scene = await stage(t, options);
  await scene.chat.button("Plugins").click();
  const panel = scene.page.getByRole("dialog", { name: "Plugins" });
  const section = (name) => panel.getByRole("region", { name, exact: true });
  return { ...scene, panel, section };
}

/** Unfolds a tool, and returns its form. */
async function formOf(panel, tool) {
  const handler = panel.locator("details", { has: panel.page().getByText(tool, { exact: true }) });
  await handler.locator("summary").click();
  return handler.locator("form");
}

test("a tool is tried from its form, in the open chat, and mistakes are explained", async (t) => {
  const { chat, panel } = await openPanel(t);
  const form = await formOf(panel, "run_plain");
  const run = async (steps) => {
    await form.getByLabel("steps").fill(steps);
    await form.getByRole("button", { name: "Run" }).click();
  };

  await run("[oops");
  await form.getByText("is not valid JSON").waitFor();
  await run('[{"op": "fail", "message": "Out of fish"}]');
  await form.getByRole("status").getByText("Out of fish").waitFor();
  await run('[{"op": "echo", "value": 42}, {"op": "send_text", "text": "From the panel"}]');
  assert.equal(JSON.parse(await form.locator("pre").textContent()).results[0].ok, 42);
  await chat.button("Close").click();
  await chat.shows("From the panel");
});

test("a choice in a tool's schema is a menu", async (t) => {
  const { panel } = await openPanel(t, { plugins: ["stickers"] });
  const form = await formOf(panel, "choose_image");
  await form.getByLabel("mood").selectOption("sleepy");
  assert.deepEqual(await form.getByRole("option").allTextContents(), ["glad", "sad", "curious", "sleepy", "love"]);
  await form.getByRole("button", { name: "Run" }).click();
  assert.equal(JSON.parse(await form.locator("pre").textContent()).supported, false);
});

test("grants show what is asked for and what is given, with the line that gives the rest", async (t) => {
  const { model, section } = await openPanel(t);
  const grant = (text) => section("Grants").getByRole("listitem").filter({ hasText: text }).textContent();
  assert.match(await grant("Ask the model"), /Asked for, not given.*model = true/);
  assert.match(await grant(new RegExp(`Reach a server ${model.address}`)), /Given, not asked for/);
});

test("a setting that is saved reaches the plugin", async (t) => {
  const { host, section } = await openPanel(t);
  const greeting = section("Settings").getByLabel("greeting");
  assert.equal(await greeting.inputValue(), "hello");
  await greeting.fill("miaow");
  await greeting.press("Enter");
  await section("Settings").getByText("Saved.").waitFor();
  assert.deepEqual(await host.probe([{ op: "settings" }]), [{ greeting: "miaow" }]);
});

test("the log and the use of quotas follow the plugin, and leave a half-filled form alone", async (t) => {
  const { host, section } = await openPanel(t);
  await section("Settings").getByLabel("greeting").fill("half");
  await host.probe([{ op: "log", text: "First line" }]);
  await section("Log").getByText("First line").waitFor();
  await host.probe([
    { op: "log", text: "Second line" },
    { op: "kv_set", key: "big", value: "x".repeat(1 << 19) },
  ]);
  await section("Log").getByText("Second line").waitFor();
  await section("Use").getByText("0.5 of 64 MiB").waitFor();

  assert.equal(await section("Log").getByText("First line").count(), 1);
  assert.equal(await section("Settings").getByLabel("greeting").inputValue(), "half");
});

test("the switch turns a plugin off and on", async (t) => {
  const { host, panel } = await openPanel(t);
  await panel.getByRole("switch", { name: "Enabled" }).uncheck();
  await panel.getByRole("button", { name: "probe Off" }).waitFor();
  assert.deepEqual(await host.api("GET", "tools"), []);
  await panel.getByRole("switch", { name: "Enabled" }).check();
  await panel.getByRole("button", { name: "probe Ready" }).waitFor();
  assert.deepEqual(await host.probe([{ op: "echo", value: 1 }]), [1]);
});

test("a broken file that turns up is listed as failed, with the cause", async (t) => {
  const { host, panel } = await openPanel(t);
  await writeFile(join(host.folder, "plugins/broken.wasm"), "not WebAssembly");
  await panel.getByRole("button", { name: "broken Failed" }).click();
  const { error } = (await host.api("GET", "plugins")).find(({ name }) => name === "broken");
  assert.equal(await panel.locator(".boxed").textContent(), error);
});
