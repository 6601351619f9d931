// The frame of the page: the sidebar, the header, and the chat that the address names.

import { randomId } from "../client.js";
import { openPlugins } from "../plugins/panel.js";
import { addressOf, sessionInAddress } from "./address.js";
import { Chat } from "./chat.js";
import { Commands } from "./commands.js";
import { fill, h } from "./dom.js";
import { iconButton, labelledButton, logo } from "./icons.js";
import { SessionList } from "./sessions.js";
import { signOut } from "./sign-in.js";
import { switchTheme } from "./theme.js";
import { toasts } from "./toasts.js";

/** @import { Api } from "../client.js" */
/** @import { Host } from "../client/types.js" */

/** @param {Host["model"]} model */
function modelBadge({ name, builtin }) {
  if (!builtin) return h("span", { class: "badge model", title: "The model that answers" }, name);
  const title = "No language model is connected. A message such as /tool {…} runs that tool.";
  return h("span", { class: "badge model builtin", title }, "Built-in command model");
}

/** @param {Api} api @param {Host} host */
export function showApp(api, host) {
  const onlySession = host.access.session;
  const commands = new Commands(api, host.model.builtin);
  const title = h("h1", { dir: "auto" });
  const controls = h("div", { class: "controls" });
  const stage = h("div", { class: "stage" });
  /** @type {Chat | undefined} */
  let chat;

  const sessions = onlySession
    ? undefined
    : new SessionList(api, { onTitle: setTitle, onDeleted: (id) => id === chat?.session && startChat() });

  /** @param {string} text */
  function setTitle(text) {
    title.textContent = text;
    document.title = `${text} · cattery`;
  }

  function startChat() {
    location.hash = addressOf(`chat-${randomId(5)}`);
  }

  function openChat() {
    const session = onlySession ?? sessionInAddress() ?? "main";
    if (session === chat?.session) return;
    chat?.close();
    chat = new Chat({ api, session, commands, onHistory: () => sessions?.refresh() });
    fill(stage, chat.element);
    fill(controls, chat.controls);
    sessions?.select(session);
    // On a phone the keyboard would cover the chat.
    if (matchMedia("(pointer: fine)").matches) chat.focus();
  }

  function showPlugins() {
    if (chat) openPlugins(api, chat.session).addEventListener("close", () => chat?.refreshTools());
  }

  /** On a narrow screen the sidebar is a drawer, which any choice in it closes. @param {Event} event */
  function closeDrawer({ target }) {
    if (target instanceof Element && target.closest("a, .sidebar > button, footer button"))
      sidebar.togglePopover(false);
  }

  const sidebar = h(
    "nav",
    { class: "sidebar", id: "sidebar", popover: "auto", "aria-label": "Chats", onclick: closeDrawer },
    h("div", { class: "brand", title: `Version ${host.version}` }, logo(), "cattery"),
    sessions && labelledButton("plus", "New chat", { class: "new-chat", onclick: startChat }),
    sessions?.element ?? h("p", { class: "sessions faint" }, "Your token opens this chat and no other."),
    h(
      "footer",
      {},
      sessions && labelledButton("plug", "Plugins", { onclick: showPlugins }),
      iconButton("theme", "Switch between light and dark", { onclick: switchTheme }),
      iconButton("leave", "Sign out", { onclick: signOut }),
    ),
  );
  const menu = iconButton("menu", "Menu", { class: "icon-button menu", popovertarget: "sidebar" });
  const header = h(
    "header",
    { class: "top" },
    menu,
    h("div", { class: "heading" }, title, modelBadge(host.model)),
    controls,
  );
  fill(document.body, h("div", { class: "app" }, sidebar, h("main", {}, header, stage)), toasts);
  toasts.togglePopover(true);

  if (onlySession) setTitle(onlySession);
  addEventListener("hashchange", openChat);
  addEventListener("focus", () => sessions?.refresh());
  openChat();
}
