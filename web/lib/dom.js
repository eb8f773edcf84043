// The only way that text gets into the page.
import { visible } from "./text.js";

/** @typedef {Node | string | false | null | undefined} Leaf */
/** @typedef {Leaf | Leaf[]} Child */

/** @param {Child[]} children */
const nodesOf = (children) =>
  children.flat().flatMap((child) => (typeof child === "string" ? visible(child) : child || []));

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} traits its class, or its properties
 * @param {Child[]} children
 */
export function h(tag, traits = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof traits === "string" ? { className: traits } : traits);
  element.append(...nodesOf(children));
  return element;
}

/**
 * @param {Element} parent
 * @param {Child[]} children
 */
export function fill(parent, ...children) {
  parent.replaceChildren(...nodesOf(children));
}

/** @type {WeakMap<Element, string>} */
const keys = new WeakMap();

/**
 * Shows one element for each item. One whose key is unchanged stays, with its focus and its state.
 * @template Item
 * @param {Element} parent
 * @param {Item[]} items
 * @param {(item: Item, index: number) => Element} render
 * @param {(item: Item) => unknown} keyOf
 */
export function reconcile(parent, items, render, keyOf = (item) => item) {
  const old = new Map([...parent.children].map((child) => [keys.get(child), child]));
  const wanted = items.map((item, index) => {
    const key = JSON.stringify(keyOf(item));
    const element = old.get(key) ?? render(item, index);
    old.delete(key);
    keys.set(element, key);
    return element;
  });
  for (const child of [...parent.children]) if (!wanted.includes(child)) child.remove();
  wanted.forEach((element, i) => {
    if (parent.children[i] !== element) parent.insertBefore(element, parent.children[i] ?? null);
  });
}
