// The shapes in docs/protocol.md and docs/http-api.md, and the entries that the client makes of them.

/**
 * @typedef {{type: "text", text: string}} TextBlock
 * @typedef {{type: "control", name: string, data: unknown}} ControlBlock
 * @typedef {{type: "image" | "audio" | "video" | "file", url: string, mime: string,
 *   caption?: string, name?: string, size?: number}} MediaBlock
 * @typedef {TextBlock | ControlBlock | MediaBlock} Block
 */

/**
 * @typedef {object} ChatBlocks
 * @property {"chat_blocks"} type
 * @property {string} delivery_id
 * @property {"user" | "assistant" | "system"} role
 * @property {"message" | "progress" | "notice"} kind
 * @property {number} at
 * @property {Block[]} blocks
 * @property {string} fallback_text
 * @property {number} [seq]
 * @property {string} [source]
 * @property {string} [reply_id]
 * @property {number} [attempt]
 * @property {Attempt & {registration_id: string}} [reply_tail]
 * @property {"interrupted" | "failed" | "truncated"} [incomplete]
 * @property {string} [client_id]
 * @property {string} [user]
 * @property {unknown} [metadata]
 */

/**
 * @typedef {{reply_id: string, attempt: number}} Attempt
 * @typedef {"completed" | "truncated" | "interrupted" | "discarded" | "failed"} Outcome
 * @typedef {Attempt & {outcome?: Outcome, error?: string}} Reply It has no outcome while it runs.
 * @typedef {{reply_id: string, call_id: string, plugin: string, tool: string, error?: string}} ToolFields
 * @typedef {{type: "ready", epoch: string, more: boolean, last_reply?: Reply}} Ready
 * @typedef {{type: "music_play_url", source: string, url: string, media_type?: string}} PlayUrl
 * @typedef {ChatBlocks | Ready | PlayUrl
 *   | {type: "reset", epoch: string}
 *   | Attempt & {type: "reply_start"}
 *   | Attempt & {type: "text_delta", text: string}
 *   | Reply & {type: "reply_end"}
 *   | Attempt & {type: "retract", seq: number}
 *   | ToolFields & {type: "tool_start"}
 *   | ToolFields & {type: "tool_end"}
 *   | {type: "hud", source: string, blocks: Block[], level?: "info" | "error"}
 *   | {type: "error", code: string, message: string, client_id?: string, reply_id?: string}} Frame
 * @typedef {{client_id: string, text: string, blocks: MediaBlock[]}} UserMessage
 */

/**
 * An entry keeps its identity for as long as it is listed.
 * @typedef {object} EntryFields
 * @property {number} revision Rises whenever the entry should be drawn again.
 * @property {boolean} live False for history that was there before this client.
 * @property {string} [turn] Names the attempt of the reply that it belongs to.
 *
 * @typedef {EntryFields & {type: "delivery", frame: ChatBlocks}} Delivery
 * @typedef {EntryFields & {type: "text", text: string, shown: number, frame?: ChatBlocks}} ReplyText
 *   `shown` characters have left the sentence queue. It has a frame once the host has kept it.
 * @typedef {EntryFields & ToolFields & {type: "tool", state: "running" | "done" | "failed" | "stopped"}} ToolCall
 * @typedef {EntryFields & {type: "unsent", message: UserMessage}} Unsent
 * @typedef {Delivery | ReplyText | ToolCall | Unsent} Entry
 */

/**
 * @typedef {Record<string, any>} Schema
 * @typedef {{version: string, model: {name: string, builtin: boolean},
 *   access: {session?: string, plugin?: string}}} Host
 * @typedef {{name: string, command: string, plugin: string, description: string, schema: Schema}} Tool
 * @typedef {{id: string, title?: string, updated_at: number, rows: number, parent?: string}} Session
 * @typedef {{kind: string, name: string, description?: string, schema?: Schema}} Handler
 * @typedef {{grant: string, item?: string, asked: boolean, given: boolean, line: string}} Grant
 * @typedef {{limit: string, used: number, allowed: number}} Usage
 * @typedef {{name: string, state: "ready" | "failed" | "disabled", error?: string, description?: string,
 *   version?: string, resident?: boolean, handlers?: Handler[], grants?: Grant[], usage?: Usage[],
 *   settings?: Record<string, unknown>, settings_schema?: Schema | null}} Plugin
 * @typedef {{n: number, at: number, level: "info" | "warn", text: string}} LogLine
 */

export {};
