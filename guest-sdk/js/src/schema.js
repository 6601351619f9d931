// Named parameters as a JSON Schema, and as a type.

/**
 * A JSON Schema for each name. One is required unless it has a `default` or `optional: true`.
 * @typedef {Record<string, { optional?: boolean, default?: unknown, [keyword: string]: unknown }>} Fields
 */

/**
 * @template S
 * @typedef {S extends { enum: readonly (infer Choice)[] } ? Choice
 *   : S extends { type: "string" } ? string
 *   : S extends { type: "number" | "integer" } ? number
 *   : S extends { type: "boolean" } ? boolean
 *   : S extends { type: "array", items: infer Item } ? ValueOf<Item>[]
 *   : S extends { type: "array" } ? any[]
 *   : S extends { type: "object" } ? Record<string, any>
 *   : any} ValueOf
 */

/**
 * @template F
 * @typedef {{
 *   -readonly [K in keyof F]: ValueOf<F[K]> | (F[K] extends { optional: true } ? undefined : never)
 * }} ValuesOf
 */

/** @param {Fields} fields */
export function objectSchema(fields) {
  const entries = Object.entries(fields);
  for (const [name, field] of entries) {
    if (typeof field !== "object")
      throw new TypeError(`describe ${name} with a JSON Schema, such as { type: "string" }`);
  }
  const required = entries.filter(([, field]) => !field.optional && !("default" in field)).map(([name]) => name);
  return {
    type: "object",
    properties: Object.fromEntries(entries.map(([name, { optional, ...schema }]) => [name, schema])),
    ...(required.length > 0 && { required }),
  };
}

/** @param {Fields} fields */
export function defaultsOf(fields) {
  const entries = Object.entries(fields).filter(([, field]) => "default" in field);
  return Object.fromEntries(entries.map(([name, field]) => [name, structuredClone(field.default)]));
}
