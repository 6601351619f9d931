// Everything about one plugin.

import { fill, h } from "../ui/dom.js";
import { messageOf } from "../ui/format.js";
import { grantList, quotaList } from "./access.js";
import { schemaForm } from "./form.js";
import { handlerList } from "./handlers.js";
import { Logs } from "./logs.js";

/** @import { Api } from "../client.js" */
/** @import { Plugin } from "../client/types.js" */
/** @import { Child } from "../ui/dom.js" */

const STATES = { ready: ["Ready", "good"], failed: ["Failed", "bad"], disabled: ["Off", ""] };

/** @param {Plugin} plugin */
export const stateBadge = ({ state }) => h("span", { class: `badge ${STATES[state][1]}` }, STATES[state][0]);

/** A part of the page that is built again only when its data changes, so that polling disturbs no form. */
class Section {
  #body = h("div");
  #data = "";

  /** @param {string} [title] */
  constructor(title) {
    this.element = h("section", { "aria-label": title }, title && h("h4", {}, title), this.#body);
  }

  /** @param {unknown} data nothing hides the section @param {() => Child} build */
  draw(data, build) {
    this.element.hidden = !data;
    const serialised = JSON.stringify(data);
    if (data && serialised !== this.#data) fill(this.#body, build());
    this.#data = serialised;
  }
}

export class PluginDetails {
  #about = new Section();
  #tools = new Section("Tools");
  #settings = new Section("Settings");
  #grants = new Section("Grants");
  #quotas = new Section("Use");
  #state = h("span");
  #problem = h("p", { class: "plain problem", role: "alert" });
  #switch = h("input", { type: "checkbox", role: "switch", onchange: () => this.#switched() });
  #switching = false;
  #options;

  /** @param {{api: Api, name: string, session: string, onChanged: () => Promise<void>}} options */
  constructor(options) {
    this.#options = options;
    this.name = options.name;
    this.logs = new Logs(options.api, this.name);
    this.element = h(
      "article",
      { class: "plugin" },
      h("header", {}, h("h3", {}, this.name), this.#state, h("label", { class: "switch" }, "Enabled", this.#switch)),
      this.#problem,
      [this.#about, this.#tools, this.#settings, this.#grants, this.#quotas].map(({ element }) => element),
      h("section", { "aria-label": "Log" }, h("h4", {}, "Log"), this.logs.element),
    );
  }

  /** @param {Plugin} plugin */
  draw(plugin) {
    const { api, session } = this.#options;
    const { state, error, description, version, resident, handlers, grants, usage, settings_schema } = plugin;
    fill(this.#state, stateBadge(plugin));
    if (!this.#switching) this.#switch.checked = state !== "disabled";
    this.#about.draw([state, error, description, version, resident], () => [
      description && h("p", {}, description),
      h("p", { class: "faint" }, [version && `Version ${version}`, resident && "resident"].filter(Boolean).join(" · ")),
      error &&
        h(
          "p",
          { class: "plain problem boxed" },
          state === "ready" ? `The earlier version still serves. ${error}` : error,
        ),
    ]);
    this.#tools.draw(state === "ready" && handlers, () => handlerList(api, plugin, session));
    this.#settings.draw(settings_schema, () =>
      schemaForm({
        schema: settings_schema ?? {},
        values: plugin.settings ?? {},
        action: "Save",
        onSubmit: (settings) => this.#save(settings),
      }),
    );
    this.#grants.draw((state === "ready" || grants?.length) && grants, () => grantList(plugin));
    this.#quotas.draw(usage?.length && usage, () => quotaList(plugin));
  }

  /** @param {unknown} settings */
  async #save(settings) {
    await this.#options.api.changePlugin(this.name, { settings });
    await this.#options.onChanged();
    return "Saved.";
  }

  async #switched() {
    this.#switching = true;
    fill(this.#problem);
    await this.#options.api
      .changePlugin(this.name, { enabled: this.#switch.checked })
      .catch((error) => fill(this.#problem, messageOf(error)));
    this.#switching = false;
    await this.#options.onChanged();
  }
}
