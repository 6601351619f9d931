// Drives the page in Chromium for wide/page.py. Each line in is a trial, and each line out its seconds.

import assert from "node:assert/strict";
import { createInterface } from "node:readline";
import { Api } from "../host/web/client/api.js";
import { launch } from "../tests/browser/support/chromium.js";

/** @import { Page } from "playwright-core" */

/**
 * @typedef {object} Trial
 * @property {keyof typeof TRIALS} name
 * @property {string} origin
 * @property {string} session Its rows begin with "Row 1:", "Row 2:" and so on.
 * @property {number} rows
 * @property {object[][]} calls The probe's steps that make rows arrive.
 * @property {string} text What is typed.
 * @property {string} ending How the reply ends.
 */

const PATIENCE_MS = 120_000;
const token = process.env.CATTERY_TOKEN ?? "";

/** Waits, frame by frame, until a row holds the text. @param {Page} page @param {string} row a selector @param {string} text */
const shows = (page, row, text) =>
  page.waitForFunction(([row, text]) => document.querySelector(row)?.textContent?.includes(text), [row, text]);

/** @param {Page} page @param {Trial} trial */
async function open(page, { origin, session, rows }) {
  await page.goto(`${origin}/#${new URLSearchParams({ token, session })}`);
  await page.waitForFunction(() => document.querySelector('.chat[data-status="online"]'));
  if (rows > 0) await shows(page, ".row:last-child", `Row ${rows}:`);
}

/** @param {Page} page */
const scrollToFirstRow = (page) =>
  page.waitForFunction(() => {
    document.querySelector(".scroller")?.scrollTo(0, 0);
    return document.querySelector(".row")?.textContent?.includes("Row 1:");
  });

/** The CPU time of the page's main thread, which leaves out the pauses that pace a reply.
 * @param {Page} page @param {() => Promise<unknown>} work */
async function busy(page, work) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send("Performance.enable", { timeDomain: "threadTicks" });
  await work();
  const { metrics } = await devtools.send("Performance.getMetrics");
  return metrics.find(({ name }) => name === "TaskDuration")?.value;
}

/** @satisfies {Record<string, (page: Page, trial: Trial) => Promise<number | undefined>>} */
const TRIALS = {
  async load(page, trial) {
    const start = performance.now();
    await open(page, trial);
    return (performance.now() - start) / 1000;
  },

  async arrive(page, trial) {
    const { origin, session, rows, calls } = trial;
    await open(page, { ...trial, rows: 0 });
    return busy(page, async () => {
      const api = new Api(origin, token);
      for (const steps of calls) await api.call("probe", { kind: "tool", name: "run_plain" }, session, { steps });
      await shows(page, ".row:last-child", `Row ${rows}:`);
    });
  },

  async scroll(page, trial) {
    await open(page, trial);
    return busy(page, () => scrollToFirstRow(page));
  },

  async type(page, trial) {
    await open(page, trial);
    await scrollToFirstRow(page);
    await page.focus("textarea");
    const seconds = await busy(page, () => page.keyboard.type(trial.text, { delay: 16 }));
    assert.equal(await page.inputValue("textarea"), trial.text);
    return seconds;
  },

  async reply(page, trial) {
    await open(page, trial);
    if (trial.rows > 0) await scrollToFirstRow(page);
    await page.fill("textarea", "Hello");
    return busy(page, async () => {
      await page.keyboard.press("Enter");
      await shows(page, '.reply[aria-busy="false"]:last-child', trial.ending);
    });
  },
};

const browser = await launch();
const profile = await browser.newContext();
profile.setDefaultTimeout(PATIENCE_MS);
try {
  for await (const line of createInterface(process.stdin)) {
    /** @type {Trial} */
    const trial = JSON.parse(line);
    const page = await profile.newPage();
    const seconds = await TRIALS[trial.name](page, trial);
    await page.close();
    console.log(seconds);
  }
} finally {
  await browser.close();
}
