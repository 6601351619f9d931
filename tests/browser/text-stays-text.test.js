import assert from "node:assert/strict";
import { test } from "node:test";
import { says } from "./support/model.js";
import { stage } from "./support/stage.js";

test("markup from a user, a model or a plugin is shown as it was written and loads nothing", async (t) => {
  const { host, model, page, chat } = await stage(t);
  const markup = `<b>b</b><img src="${model.site}/red.png" onerror="window.ran=1"><script>window.ran=1</script>`;
  model.will(says(markup));
  await chat.say(markup);
  await chat.replied("</script>");
  await host.probe([
    { op: "send_text", text: markup },
    { op: "send_file", source: "tone.wav", caption: markup },
    { op: "push_message", visibility: ["chat", "hud"], ai_behavior: "blind", parts: [{ type: "text", text: markup }] },
    { op: "progress", text: markup },
    { op: "log", text: markup },
  ]);
  await chat.caughtUp();

  assert.equal(await chat.log.getByText(markup, { exact: true }).count(), 6);
  await chat.toasts.getByText(markup).waitFor();
  await page.getByRole("navigation").getByRole("link", { name: "<b>b</b>" }).waitFor();
  await chat.button("Plugins").click();
  await page.getByRole("log", { name: "Log lines" }).getByText(markup).waitFor();
  assert.equal(await page.locator("body :is(b, script, img:not(.logo))").count(), 0);
  assert.equal(await page.evaluate(() => window.ran), undefined);
  assert.deepEqual(model.visits, []);
});

test("a Markdown image never loads, and only web and mail addresses become links", async (t) => {
  const { model, chat } = await stage(t);
  const lines = [
    `![chart](${model.site}/red.png)`,
    "[script](javascript:alert(1)) [data](data:text/html,x) [file](file:///notes.txt) [relative](/api/backup)",
    `[mail](mailto:cat@example.com), or see ${model.site}/page_(one). The end.`,
  ];
  model.will(says(lines.join("\n")));
  await chat.say("Links");
  await chat.replied("The end.");

  const links = await chat.log.getByRole("link").evaluateAll((all) => all.map(({ href, rel }) => [href, rel]));
  const addresses = [`${model.site}/red.png`, "mailto:cat@example.com", `${model.site}/page_(one)`];
  assert.deepEqual(
    links,
    addresses.map((address) => [address, "noopener noreferrer"]),
  );
  await chat.shows("script data file relative");
  assert.equal(await chat.log.locator("img").count(), 0);
  assert.deepEqual(model.visits, []);
});

test("Markdown that nests or never closes does not hang the page", async (t) => {
  const { host, page } = await stage(t);
  const texts = ["> ", "- ", "[a](", "*a ", "**a *b", "` `` ", "![", "http://(", "|-"].map((piece) =>
    piece.repeat(10_000),
  );
  await host.probe([...texts, "The end."].map((text) => ({ op: "send_text", text })));
  // A locator would walk all of these tens of thousands of elements, which costs more than drawing them.
  const last = await page.waitForFunction(
    (index) => document.querySelector(".rows").children[index]?.querySelector(".prose").textContent,
    texts.length,
  );
  assert.equal(await last.jsonValue(), "The end.");
});
