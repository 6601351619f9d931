// The tools that the model has, and the message that asks for each.

import { exampleOf, hasRealExample, oneLine } from "./schema.js";

/** @import { Api } from "../client.js" */
/** @import { Tool } from "../client/types.js" */

export class Commands {
  /** @type {Tool[] | undefined} unknown until the host has answered */
  tools;
  #api;

  /** @param {Api} api @param {boolean} builtin whether the built-in command model answers */
  constructor(api, builtin) {
    this.#api = api;
    this.builtin = builtin;
  }

  /** Plugins come and go while the page is open. If the host is away, the last list serves. */
  async refresh() {
    this.tools = await this.#api.tools().catch(() => this.tools);
  }

  /** Only the built-in model knows commands; a real one is asked in words. @param {Tool} tool */
  messageFor(tool) {
    const input = oneLine(exampleOf(tool.schema));
    if (this.builtin) return `/${tool.command} ${input}`;
    return input === "{}" ? `Use the ${tool.command} tool.` : `Use the ${tool.command} tool with ${input}`;
  }

  /** The best matches first. @param {string} query */
  search(query) {
    const wanted = query.toLowerCase();
    const rank = (/** @type {Tool} */ { command, plugin, description }) => {
      const name = command.toLowerCase();
      const about = `${plugin} ${description}`.toLowerCase();
      return [name === wanted, name.startsWith(wanted), name.includes(wanted), about.includes(wanted)].indexOf(true);
    };
    return (this.tools ?? [])
      .map((tool) => ({ tool, rank: rank(tool) }))
      .filter(({ rank }) => rank >= 0)
      .sort((a, b) => a.rank - b.rank)
      .map(({ tool }) => tool);
  }

  /** A few tools to start with, from as many plugins as possible; the best examples first. @param {number} count */
  sample(count) {
    const tools = this.tools ?? [];
    /** @type {Map<string, number>} */
    const taken = new Map();
    return [...new Set([...tools.filter(({ schema }) => hasRealExample(schema)), ...tools])]
      .map((tool) => {
        const place = taken.get(tool.plugin) ?? 0;
        taken.set(tool.plugin, place + 1);
        return { tool, place };
      })
      .sort((a, b) => a.place - b.place)
      .slice(0, count)
      .map(({ tool }) => tool);
  }
}
