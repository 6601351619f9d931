// A form made from a JSON Schema. What has no plain control is typed as JSON. The host checks the values.

import { fill, h, uniqueId } from "../ui/dom.js";
import { messageOf } from "../ui/format.js";
import { exampleOf, oneLine, propertiesOf, simplify } from "../ui/schema.js";

/** @import { Schema } from "../client/types.js" */
/** @import { Child } from "../ui/dom.js" */

/** `read` gives `undefined` for a field that was left empty. @typedef {{control: HTMLElement, read: () => unknown}} Field */

/** @param {unknown[]} options @param {unknown} value @param {boolean} required @returns {Field} */
function choice(options, value, required) {
  const label = (/** @type {unknown} */ option) => (typeof option === "string" ? option : JSON.stringify(option));
  const control = h(
    "select",
    {},
    !required && h("option", { value: "" }, "(not set)"),
    options.map((option, index) => h("option", { value: index, selected: option === value }, label(option))),
  );
  return { control, read: () => (control.value ? options[Number(control.value)] : undefined) };
}

/** @param {Schema} schema @param {unknown} value @param {boolean} required @returns {Field} */
function number({ type, minimum, maximum }, value, required) {
  const control = h("input", {
    type: "number",
    step: type === "integer" ? 1 : "any",
    min: minimum,
    max: maximum,
    required,
  });
  control.value = String(value ?? "");
  return { control, read: () => (control.value ? control.valueAsNumber : undefined) };
}

/** @param {unknown} value @param {boolean} required @returns {Field} */
function text(value, required) {
  // An `input` would drop the line breaks of a setting that has them.
  const control = String(value).includes("\n") ? h("textarea", { rows: 3 }) : h("input", { type: "text" });
  control.value = String(value ?? "");
  return { control, read: () => (control.value || required || value === "" ? control.value : undefined) };
}

/** @param {string} name @param {unknown} value @returns {Field} */
function json(name, value) {
  const control = h(
    "textarea",
    { class: "json", rows: 2, spellcheck: "false", placeholder: "JSON" },
    value != null && oneLine(value),
  );
  const read = () => {
    try {
      return control.value.trim() ? JSON.parse(control.value) : undefined;
    } catch (error) {
      control.focus();
      throw new Error(`“${name}” is not valid JSON: ${messageOf(error)}`, { cause: error });
    }
  };
  return { control, read };
}

/** @param {{name: string, schema: Schema, required: boolean}} property @param {unknown} value @param {Schema} root */
function fieldFor({ name, schema, required }, value, root) {
  if (schema.enum)
    return choice(
      schema.enum.filter((/** @type {unknown} */ option) => option !== null),
      value,
      required,
    );
  if (schema.type === "boolean") return choice([true, false], value, required);
  if (schema.type === "integer" || schema.type === "number") return number(schema, value, required);
  if (schema.type === "string") return text(value, required);
  return json(name, value ?? (required ? exampleOf(schema, root, name) : undefined));
}

/** @param {string} name @param {HTMLElement} control @param {boolean} required @param {string} [description] */
function labelled(name, control, required, description) {
  control.id = uniqueId();
  const hint = description && h("small", { id: uniqueId() }, description);
  if (hint) control.setAttribute("aria-describedby", hint.id);
  if (required) control.setAttribute("aria-required", "true");
  return h(
    "div",
    { class: required ? "field required" : "field" },
    h("label", { for: control.id }, name),
    control,
    hint,
  );
}

/** @param {Schema} schema @param {Record<string, unknown>} values @returns {{rows: Child, read: () => unknown}} */
function fieldsFor(schema, values) {
  const properties = propertiesOf(schema, schema);
  const { properties: declared, additionalProperties } = simplify(schema, schema);
  if (properties.length === 0 && (additionalProperties ?? !declared)) {
    const { control, read } = json("values", values);
    return { rows: labelled("values", control, false), read: () => read() ?? {} };
  }
  const fields = properties.map((property) => ({
    ...property,
    ...fieldFor(property, values[property.name] ?? property.schema.default, schema),
  }));
  return {
    rows: fields.map(({ name, control, required, schema }) => labelled(name, control, required, schema.description)),
    read: () => ({ ...values, ...Object.fromEntries(fields.map(({ name, read }) => [name, read()])) }),
  };
}

/**
 * @param {object} options
 * @param {Schema} options.schema
 * @param {Record<string, unknown>} [options.values]
 * @param {string} options.action the button's label
 * @param {(values: unknown) => Promise<Child>} options.onSubmit gives what to show under the form
 */
export function schemaForm({ schema, values = {}, action, onSubmit }) {
  const { rows, read } = fieldsFor(schema, values);
  const outcome = h("div", { class: "outcome", role: "status" });
  let running = false;
  const onsubmit = async (/** @type {Event} */ event) => {
    event.preventDefault();
    if (running) return;
    running = true;
    fill(outcome, h("span", { class: "spinner" }));
    try {
      fill(outcome, await onSubmit(read()));
    } catch (error) {
      fill(outcome, h("p", { class: "plain problem" }, messageOf(error)));
    }
    running = false;
  };
  return h("form", { class: "schema-form", onsubmit }, rows, h("button", { class: "primary" }, action), outcome);
}
