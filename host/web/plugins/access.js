// What a plugin may do, and how much of its quotas it has used.

import { copyButton } from "../ui/copy.js";
import { h } from "../ui/dom.js";
import { formatAmount } from "../ui/format.js";

/** @import { Grant, Plugin, Usage } from "../client/types.js" */

/** @type {Record<string, string>} */
const GRANTS = {
  net: "Reach a server",
  lan: "Reach a private address",
  secrets: "Use a secret",
  conversation: "Read the conversation and take part in turns",
  model: "Ask the model",
  mounts: "Open a folder",
  sessions: "Push to another session",
};

/** @type {Record<string, string>} */
const QUOTAS = {
  kv_mib: "Key-value data",
  files_mib: "Files",
  daily_mib: "Sent today",
  schedules: "Waiting jobs",
  plugin_memory_mib: "Memory",
  running_calls: "Running calls",
};

/** @param {Grant} grant */
function grantRow({ grant, item, asked, given, line }) {
  const state = given ? (asked ? "Given" : "Given, not asked for") : "Asked for, not given";
  return h(
    "li",
    {},
    h("span", {}, GRANTS[grant] ?? grant, " ", h("code", {}, item || grant)),
    h("span", { class: given ? "badge good" : "badge warn" }, state),
    !given && h("div", { class: "config-line" }, h("code", {}, line), copyButton("Copy the line", line)),
  );
}

/** @param {Plugin} plugin */
export function grantList({ name, grants = [] }) {
  if (grants.length === 0) return [h("p", { class: "faint" }, "It asks for nothing beyond its own data.")];
  const list = h("ul", { class: "grants" }, grants.map(grantRow));
  if (grants.every(({ given }) => given)) return [list];
  return [
    h(
      "p",
      { class: "faint" },
      "To give a grant, add its line under ",
      h("code", {}, `[plugins.${name}]`),
      " in cattery.toml.",
    ),
    list,
  ];
}

/** @param {Usage} usage */
function quotaRow({ limit, used, allowed }) {
  const label = QUOTAS[limit] ?? limit;
  return h(
    "li",
    {},
    h("span", {}, label, " ", h("code", {}, limit)),
    h(
      "span",
      { class: "faint" },
      `${formatAmount(used)} of ${formatAmount(allowed)}${limit.endsWith("_mib") ? " MiB" : ""}`,
    ),
    h("progress", { value: used, max: allowed, "aria-label": label, class: used >= allowed * 0.9 && "full" }),
  );
}

/** @param {Plugin} plugin */
export const quotaList = ({ usage = [] }) => [h("ul", { class: "quotas" }, usage.map(quotaRow))];
