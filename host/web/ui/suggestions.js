// The list of commands that opens while the message is a slash and the start of a name.

import { fill, h, uniqueId } from "./dom.js";

/** @import { Tool } from "../client/types.js" */
/** @import { Commands } from "./commands.js" */

const MOST = 30;

export class Suggestions {
  element = h("ul", {
    class: "suggestions",
    id: uniqueId(),
    role: "listbox",
    "aria-label": "Commands",
    tabindex: -1,
    hidden: true,
  });

  /** @type {Tool[]} */
  #matches = [];
  #active = 0;
  #input;
  #commands;
  #onPick;

  /** @param {HTMLTextAreaElement} input @param {Commands} commands @param {(message: string) => void} onPick */
  constructor(input, commands, onPick) {
    this.#input = input;
    this.#commands = commands;
    this.#onPick = onPick;
    input.setAttribute("aria-autocomplete", "list");
    input.setAttribute("aria-controls", this.element.id);
    input.addEventListener("blur", () => this.#show([]));
    input.addEventListener("input", () => input.value === "/" && commands.refresh().then(() => this.#refreshed()));
    // A press on the list must not take the focus, which would close it before the click.
    this.element.addEventListener("mousedown", (event) => event.preventDefault());
  }

  update() {
    this.#show(this.#search());
  }

  /** @param {KeyboardEvent} event @returns {boolean} whether the key was meant for the list */
  handleKey({ key, shiftKey }) {
    if (this.#matches.length === 0 || shiftKey) return false;
    if (key === "ArrowDown") this.#activate(this.#active + 1);
    else if (key === "ArrowUp") this.#activate(this.#active - 1);
    else if (key === "Enter" || key === "Tab") this.#pick(this.#matches[this.#active]);
    else if (key === "Escape") this.#show([]);
    else return false;
    return true;
  }

  #search() {
    const query = /^\/(\S*)$/.exec(this.#input.value)?.[1];
    return query === undefined ? [] : this.#commands.search(query).slice(0, MOST);
  }

  /** The person may have moved down the list by now, so it is only drawn again if it differs. */
  #refreshed() {
    const matches = this.#search();
    const names = (/** @type {Tool[]} */ tools) => tools.map(({ name }) => name).join();
    if (document.activeElement === this.#input && names(matches) !== names(this.#matches)) this.#show(matches);
  }

  /** @param {Tool[]} matches */
  #show(matches) {
    this.#matches = matches;
    const options = matches.map((tool) =>
      h(
        "li",
        { role: "option", id: uniqueId(), onclick: () => this.#pick(tool) },
        h("code", {}, `/${tool.command}`),
        h("span", { class: "about" }, tool.description),
        h("span", { class: "source" }, tool.plugin),
      ),
    );
    fill(this.element, options);
    this.element.hidden = matches.length === 0;
    if (matches.length > 0) this.#activate(0);
    else this.#input.removeAttribute("aria-activedescendant");
  }

  /** @param {number} index */
  #activate(index) {
    const options = [...this.element.children];
    this.#active = (index + options.length) % options.length;
    options.forEach((option, place) => option.setAttribute("aria-selected", String(place === this.#active)));
    options[this.#active].scrollIntoView({ block: "nearest" });
    this.#input.setAttribute("aria-activedescendant", options[this.#active].id);
  }

  /** @param {Tool} tool */
  #pick(tool) {
    this.#onPick(this.#commands.messageFor(tool));
  }
}
