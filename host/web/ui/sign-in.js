// Gets a token that the host accepts: from the link, from an earlier visit, or from the person.

import { Api, ApiError } from "../client.js";
import { addressHasToken, takeTokenFromAddress } from "./address.js";
import { fill, h } from "./dom.js";
import { messageOf } from "./format.js";
import { logo } from "./icons.js";
import { perBrowser } from "./storage.js";

/** @import { Host } from "../client/types.js" */
/** @import { Child } from "./dom.js" */

const WRONG_TOKEN = "The host does not accept that token. It may be mistyped or revoked.";

/** @returns {Promise<{api: Api, host: Host}>} */
export async function signIn() {
  // Pasting a sign-in link into an open tab loads no page by itself.
  addEventListener("hashchange", () => addressHasToken() && location.reload());
  const token = takeTokenFromAddress() ?? perBrowser.get("token");
  return token ? tryToken(token).catch((error) => askForToken(messageOf(error))) : askForToken("");
}

export function signOut() {
  perBrowser.set("token", undefined);
  location.reload();
}

/** @param {string} plugin */
export function showCannotChat(plugin) {
  showCard(
    h("h1", {}, "This token cannot chat"),
    h(
      "p",
      {},
      "It is limited to the entries of the plugin ",
      h("strong", {}, plugin),
      ", which programs call over HTTP.",
    ),
    h("button", { class: "primary", onclick: signOut }, "Use another token"),
  );
}

/** @param {string} token */
async function tryToken(token) {
  // A header could not carry it, so the host would never get to say so.
  if (/[^ -~]/.test(token)) throw new Error(WRONG_TOKEN);
  const api = new Api(location.origin, token);
  const host = await api.host().catch((error) => {
    throw error instanceof ApiError && error.code === "unauthorized" ? new Error(WRONG_TOKEN) : error;
  });
  perBrowser.set("token", token);
  return { api, host };
}

/** @param {string} problem @returns {Promise<{api: Api, host: Host}>} */
function askForToken(problem) {
  return new Promise((resolve) => {
    const input = h("input", { id: "token", type: "password", required: true, autocomplete: "current-password" });
    const alert = h("p", { class: "problem", role: "alert" }, problem);
    const onsubmit = (/** @type {Event} */ event) => {
      event.preventDefault();
      tryToken(input.value.trim()).then(resolve, (error) => fill(alert, messageOf(error)));
    };
    showCard(
      h("h1", {}, "Welcome to cattery"),
      h("p", {}, "Run ", h("code", {}, "cattery link"), " for a link that signs you in, or paste a token here."),
      h(
        "form",
        { onsubmit },
        h("label", { for: "token" }, "Access token"),
        input,
        alert,
        h("button", { class: "primary" }, "Sign in"),
      ),
    );
    input.focus();
  });
}

/** @param {...Child} content */
function showCard(...content) {
  fill(document.body, h("main", { class: "gate" }, logo(), ...content));
}
