// Reads the JSON Schema of a tool, far enough to suggest arguments and to build a form.

/** @import { Schema } from "../client/types.js" */

/** Schemas may refer to themselves. */
const MAX_DEPTH = 5;

/**
 * Follows references, drops "or null", and turns a choice of constants into `enum`.
 * @param {unknown} schema @param {Schema} root @returns {Schema}
 */
export function simplify(schema, root, depth = 0) {
  if (typeof schema !== "object" || schema === null || depth > MAX_DEPTH) return {};
  const { $ref, allOf, anyOf, oneOf, ...own } = /** @type {Schema} */ (schema);
  if (Array.isArray(own.type)) own.type = own.type.find((type) => type !== "null");
  if ("const" in own) own.enum = [own.const];
  if (typeof $ref === "string") {
    const target = $ref
      .split("/")
      .slice(1)
      .reduce((parent, key) => parent?.[key], root);
    return { ...simplify(target, root, depth + 1), ...own };
  }
  const listed = anyOf ?? oneOf ?? allOf;
  if (!Array.isArray(listed)) return own;
  const options = listed.map((option) => simplify(option, root, depth + 1)).filter(({ type }) => type !== "null");
  if (options.length === 1) return { ...options[0], ...own };
  if (options.every((option) => option.enum)) return { enum: options.flatMap((option) => option.enum), ...own };
  return { ...own, anyOf: options };
}

/** @param {Schema} schema @param {Schema} root */
export function propertiesOf(schema, root) {
  const { properties, required } = simplify(schema, root);
  return Object.entries(properties ?? {}).map(([name, property]) => ({
    name,
    schema: simplify(property, root),
    required: Boolean(required?.includes(name)),
  }));
}

/** @param {Schema} schema @param {number} [index] */
const suggestionIn = (schema, index = 0) =>
  schema.examples?.[0] ?? schema.default ?? schema.enum?.[index % schema.enum.length];

/** Whether it needs arguments and names a value for each, so that its example has no placeholder. @param {Schema} schema */
export function hasRealExample(schema) {
  const needed = propertiesOf(schema, schema).filter(({ required }) => required);
  return needed.length > 0 && needed.every((property) => suggestionIn(property.schema) != null);
}

/**
 * A value that fits: the author's example or default where there is one.
 * @param {Schema} given @param {Schema} [root] @param {string} [name] @param {number} [index] of an array's item
 * @returns {unknown}
 */
export function exampleOf(given, root = given, name = "text", index = 0, depth = 0) {
  const schema = simplify(given, root);
  const suggested = suggestionIn(schema, index);
  if (suggested != null) return suggested;
  if (depth > MAX_DEPTH) return null;
  if (schema.anyOf) return exampleOf(schema.anyOf[0], root, name, index, depth + 1);
  switch (schema.type) {
    case "string":
      return /^ur[il]$/.test(schema.format ?? name) ? "https://example.com/" : index ? `${name} ${index + 1}` : name;
    case "integer":
    case "number":
      return Math.min(Math.max([3, 5, 4][index % 3], schema.minimum ?? -Infinity), schema.maximum ?? Infinity);
    case "boolean":
      return true;
    case "array": {
      const { type, required } = simplify(schema.items, root);
      // Lists within lists stay short, and so do lists of which nothing is known.
      const wanted = depth <= 1 && type && (type !== "object" || required) ? 3 : 0;
      const length = Math.min(Math.max(wanted, schema.minItems ?? 0), schema.maxItems ?? Infinity, 8);
      return Array.from({ length }, (_, item) => exampleOf(schema.items, root, name, item, depth + 1));
    }
    default: {
      const needed = propertiesOf(schema, root).filter(({ required }) => required);
      return Object.fromEntries(
        needed.map((field) => [field.name, exampleOf(field.schema, root, field.name, index, depth + 1)]),
      );
    }
  }
}

/** JSON on one line, spaced as people type it. @param {unknown} value */
export const oneLine = (value) => JSON.stringify(value, null, 1).replace(/,\n */g, ", ").replace(/\n */g, "");
