// Builds elements. Strings only ever become text nodes or attribute values, never markup.

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */
/** @typedef {Record<string, string | number | boolean | undefined | ((event: any) => unknown)>} Attributes */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Attributes} [attributes] A function under `onclick` and the like is a listener.
 * @param {...Child} children
 */
export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  // Children come first: under `dir="auto"`, each one that is added has the browser read all the others again.
  fill(element, ...children);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), value);
    else if (value !== undefined && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
  return element;
}

/** Replaces an element's children. @param {Element} element @param {...Child} children */
export function fill(element, ...children) {
  element.replaceChildren();
  for (const child of children.flat()) if (child) element.append(child);
}

/**
 * Makes `nodes` the element's children. Those already in place are left alone, so they keep their focus, their
 * selection and their playback.
 * @param {Element} element @param {Node[]} nodes
 */
export function arrange(element, nodes) {
  const wanted = new Set(nodes);
  for (const child of [...element.childNodes]) if (!wanted.has(child)) child.remove();
  let next = element.firstChild;
  for (const node of nodes) {
    if (node === next) next = next.nextSibling;
    else element.insertBefore(node, next);
  }
}

/** Like `fill`, but keeps each child that would not change. @param {Element} element @param {Node[]} nodes */
export function patch(element, nodes) {
  const old = [...element.childNodes];
  arrange(
    element,
    nodes.map((node, index) => (old[index] !== node && old[index]?.isEqualNode(node) ? old[index] : node)),
  );
}

/** Setting the same text again would make a screen reader repeat it. @param {Element} element @param {string} text */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

let ids = 0;
export const uniqueId = () => `id-${++ids}`;
