import assert from "node:assert/strict";
import { test } from "node:test";
import { Chat } from "./support/chat.js";
import { TOKEN } from "./support/host.js";
import { newPage, openChat, stage, startHost } from "./support/stage.js";

const refusal = (page) => page.getByRole("alert").filter({ hasText: "does not accept that token" });

test("the sign-in link leaves no token in the address, and lasts until signing out", async (t) => {
  const { host, page, chat } = await stage(t, { session: "kitchen" });
  assert.equal(page.url(), `${host.origin}/#session=kitchen`);
  await chat.reload();
  await chat.button("Sign out").click();
  await page.getByLabel("Access token").waitFor();
  assert.ok(!(await page.evaluate(() => JSON.stringify({ ...localStorage }))).includes(TOKEN));
});

test("without the right token the page asks for it", async (t) => {
  const { host } = await startHost(t);
  const page = await newPage(t);
  await page.goto(host.origin);
  const field = page.getByLabel("Access token");
  await field.fill("wrong");
  await field.press("Enter");
  await refusal(page).waitFor();
  assert.equal(await page.getByRole("navigation").count(), 0);

  await field.fill(` ${TOKEN} `);
  await field.press("Enter");
  await new Chat(page, host).is("online");
});

test("a session's token shows that session alone, until it is revoked", async (t) => {
  const { host } = await startHost(t);
  await host.probe([{ op: "send_text", text: "For the operator" }]);
  await host.probe([{ op: "send_text", text: "For Sam" }], "sam");
  const { token } = await host.api("POST", "tokens", { name: "sam", session: "sam" });
  const { page, chat } = await openChat(t, host, { token, session: "main" });
  await chat.say("Hello");
  await chat.replied("Noted.");

  assert.deepEqual(await chat.lines(), ["sent: For Sam", "user: Hello", "reply: Noted."]);
  assert.equal(await chat.button(/New chat|Plugins|Export|Delete/).count(), 0);
  assert.equal(await page.getByRole("navigation").getByRole("link").count(), 0);
  await host.api("DELETE", "tokens/sam");
  await refusal(page).waitFor();
});

test("a plugin's token is told that it cannot chat", async (t) => {
  const { host } = await startHost(t);
  const { token } = await host.api("POST", "tokens", { name: "widget", plugin: "probe" });
  const page = await newPage(t);
  await page.goto(`${host.origin}/#token=${token}`);
  await page.getByRole("heading", { name: "This token cannot chat" }).waitFor();
  assert.equal(await page.getByRole("textbox").count(), 0);
  await page.getByRole("button", { name: "Use another token" }).click();
  await page.getByLabel("Access token").waitFor();
});
