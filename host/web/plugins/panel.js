// The plugins panel: the list, and the chosen plugin. It asks the host for news while it is open.

import { openDialog } from "../ui/dialog.js";
import { arrange, h, patch, setText } from "../ui/dom.js";
import { messageOf } from "../ui/format.js";
import { iconButton } from "../ui/icons.js";
import { PluginDetails, stateBadge } from "./details.js";

/** @import { Api } from "../client.js" */
/** @import { Plugin } from "../client/types.js" */

const LOG_POLL_MS = 700;
/** The list holds every schema, so it is fetched less often than the log. */
const LOG_POLLS_PER_LIST = 3;

/** @param {Api} api @param {string} session where a tool that is tried out runs */
export function openPlugins(api, session) {
  const list = h("ul", { class: "plugin-list", "aria-label": "Installed plugins" });
  const pane = h("div", { class: "plugin-pane" });
  const problem = h("p", { class: "problem", role: "alert" });
  const none = h(
    "p",
    { class: "faint" },
    "No plugins are installed. Add one with ",
    h("code", {}, "cattery install FILE"),
    ".",
  );
  /** @type {Plugin[]} */
  let plugins = [];
  /** @type {PluginDetails | undefined} */
  let details;
  let loads = 0;

  /** @param {string | undefined} name */
  function show(name) {
    const chosen = plugins.find((plugin) => plugin.name === name) ?? plugins.at(0);
    if (chosen?.name !== details?.name) {
      details = chosen && new PluginDetails({ api, name: chosen.name, session, onChanged: refresh });
      pane.scrollTop = 0;
      refreshLog();
    }
    if (chosen) details?.draw(chosen);
    arrange(pane, [details?.element ?? none]);
    const hadFocus = list.contains(document.activeElement);
    patch(list, plugins.map(item));
    // The button that was pressed has just been replaced.
    if (hadFocus && chosen && !list.contains(document.activeElement))
      list.querySelectorAll("button")[plugins.indexOf(chosen)].focus();
  }

  /** @param {Plugin} plugin */
  function item(plugin) {
    const current = plugin.name === details?.name && "true";
    const attributes = { type: "button", class: "quiet", "aria-current": current, onclick: () => show(plugin.name) };
    return h("li", {}, h("button", attributes, h("span", {}, plugin.name), " ", stateBadge(plugin)));
  }

  async function refresh() {
    const load = ++loads;
    try {
      const latest = await api.plugins();
      if (load !== loads) return;
      plugins = latest;
      if (problem.textContent) details?.logs.restart();
      setText(problem, "");
      show(details?.name);
    } catch (error) {
      setText(problem, messageOf(error));
    }
  }

  async function refreshLog() {
    await details?.logs.refresh().catch((error) => setText(problem, messageOf(error)));
  }

  async function poll() {
    for (let round = 0; dialog.open; round++) {
      if (round % LOG_POLLS_PER_LIST === 0) await refresh();
      await refreshLog();
      await new Promise((resolve) => setTimeout(resolve, LOG_POLL_MS));
    }
  }

  const header = h(
    "header",
    {},
    h("h2", {}, "Plugins"),
    problem,
    iconButton("close", "Close", { onclick: () => dialog.close() }),
  );
  const dialog = openDialog(
    { class: "plugins", "aria-label": "Plugins" },
    h("div", { class: "plugins-frame" }, header, list, pane),
  );
  poll();
  return dialog;
}
