// The Chromium on the PATH.

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { chromium } from "playwright-core";

export function launch() {
  const folders = process.env.PATH?.split(delimiter) ?? [];
  const executablePath = folders.map((folder) => join(folder, "chromium")).find(existsSync);
  assert.ok(executablePath, "There is no `chromium` on the PATH.");
  // The policy is a desktop browser's, under which sound needs a gesture first.
  const args = ["--disable-gpu", "--disable-quic", "--autoplay-policy=document-user-activation-required"];
  return chromium.launch({ executablePath, args });
}
