// Gives each test a host, a model and a page of its own. One browser serves a whole file.

import assert from "node:assert/strict";
import { after } from "node:test";
import { Chat } from "./chat.js";
import { launch } from "./chromium.js";
import { Host, TOKEN } from "./host.js";
import { Model } from "./model.js";
import { Wire } from "./wire.js";

let browser;
let sharedProfile;
after(async () => (await browser)?.close());

/** Starts a host whose probe may link to the model's site. `builtin` leaves it with no model server. */
export async function startHost(t, { plugins = ["probe"], config = "", builtin = false } = {}) {
  const model = new Model();
  await model.start();
  t.after(() => model.stop());
  const host = await Host.create({
    plugins,
    config: `${config}\n[plugins.probe]\nnet = ["${model.address}"]\n`,
    modelUrl: builtin ? undefined : `http://${model.address}/v1`,
  });
  t.after(() => host.remove());
  await host.start();
  return { host, model };
}

async function newProfile(options) {
  const profile = await (await (browser ??= launch())).newContext(options);
  profile.setDefaultTimeout(10_000);
  return profile;
}

/**
 * A blank page. An uncaught error or a breach of the content security policy fails the test. Profiles are slow to
 * make, so only a page with `options` gets its own.
 */
export async function newPage(t, options) {
  const profile = await (options ? newProfile(options) : (sharedProfile ??= newProfile()));
  const page = await profile.newPage();
  const faults = [];
  page.on("pageerror", (error) => faults.push(error.stack));
  page.on("console", (message) => message.text().includes("Content Security Policy") && faults.push(message.text()));
  t.after(async () => {
    // A later host may get the same port, and with it the same storage.
    await page.evaluate(() => origin !== "null" && localStorage.clear());
    await (options ? profile : page).close();
    assert.deepEqual(faults, []);
  });
  return page;
}

/** Signs in by link. With `clock`, the test can move the page's time; with `wired`, it has a hand on the socket. */
export async function openChat(t, host, { token = TOKEN, session, clock, wired, browser: options } = {}) {
  // A clock belongs to a whole profile.
  const page = await newPage(t, clock ? { ...options } : options);
  const wire = wired && new Wire();
  if (wire) await wire.attach(page);
  if (clock) await page.clock.install();
  await page.goto(`${host.origin}/#${new URLSearchParams({ token, ...(session && { session }) })}`);
  const chat = new Chat(page, host);
  await chat.is("online");
  return { page, chat, wire };
}

export async function stage(t, options = {}) {
  const { host, model } = await startHost(t, options);
  return { host, model, ...(await openChat(t, host, options)) };
}
