// Light or dark: the system's choice, unless the person has picked the other.

import { perBrowser } from "./storage.js";

const root = document.documentElement;

export function applyTheme() {
  root.dataset.theme = perBrowser.get("theme") ?? "system";
}

export function switchTheme() {
  const opposite = matchMedia("(prefers-color-scheme: dark)").matches ? "light" : "dark";
  root.dataset.theme = root.dataset.theme === opposite ? "system" : opposite;
  perBrowser.set("theme", root.dataset.theme);
}
