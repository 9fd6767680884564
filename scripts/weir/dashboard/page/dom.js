// Views describe elements, and `render` changes only what differs. So focus, typed text, open tracebacks and the
// selection outlive a refresh. A string can only ever become a text node.
"use strict";

/**
 * @typedef {Record<string, string | number | boolean | undefined | ((event: Event) => unknown)>} Attributes
 *   `key` tells siblings apart, and functions are listeners such as `onclick`. A field shows its `value` whenever
 *   that changes, and its `data-initial` only at first.
 * @typedef {{ tag: string, attributes: Attributes, children: View[] }} ElementView
 * @typedef {ElementView | string} View
 * @typedef {View | false | undefined} Child
 */

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/** @type {WeakMap<Node, ElementView>} */
const renderedViews = new WeakMap();

/** @param {string} id */
function byId(id) {
  return /** @type {HTMLElement} */ (document.getElementById(id));
}

/** @param {(Child | Child[])[]} children */
function presentViews(children) {
  return children.flat().filter((child) => child !== false && child !== undefined);
}

/**
 * @param {string} tag
 * @param {Attributes} attributes
 * @param {(Child | Child[])[]} children
 * @returns {ElementView}
 */
function h(tag, attributes = {}, ...children) {
  return { tag, attributes, children: presentViews(children) };
}

/** @param {View} view */
function identityOf(view) {
  return typeof view === "string" ? "#text" : `${view.tag} ${view.attributes.key ?? view.attributes.class}`;
}

/**
 * @param {Element} parent
 * @param {View} view
 */
function createNode(parent, view) {
  if (typeof view === "string") return document.createTextNode(view);
  return document.createElementNS(view.tag === "svg" ? SVG_NAMESPACE : parent.namespaceURI, view.tag);
}

/**
 * @param {Element} element
 * @param {Attributes} attributes
 */
function updateAttributes(element, attributes) {
  const previous = renderedViews.get(element)?.attributes ?? {};
  for (const name of Object.keys({ ...previous, ...attributes })) {
    const value = attributes[name];
    if (name === "key" || value === previous[name]) continue;
    if (typeof value === "function") Reflect.set(element, name, value);
    else if (value === undefined || value === false) element.removeAttribute(name);
    else element.setAttribute(name, value === true ? "" : String(value));
  }
}

/**
 * @param {Node} node
 * @param {View} view
 */
function updateNode(node, view) {
  if (typeof view === "string") {
    if (node.nodeValue !== view) node.nodeValue = view;
  } else if (node instanceof Element) {
    const previous = renderedViews.get(node)?.attributes;
    updateAttributes(node, view.attributes);
    renderedViews.set(node, view);
    // What is inside a `foreign` element belongs to a library.
    if (!view.attributes["data-foreign"]) render(node, view.children);
    if (node instanceof HTMLInputElement || node instanceof HTMLSelectElement) {
      updateField(node, view.attributes, previous);
    }
  }
}

/**
 * @param {HTMLInputElement | HTMLSelectElement} field
 * @param {Attributes} attributes
 * @param {Attributes} [previous]
 */
function updateField(field, attributes, previous) {
  const value = previous ? attributes.value : (attributes.value ?? attributes["data-initial"]);
  if (value !== undefined && value !== previous?.value && field.value !== String(value)) field.value = String(value);
}

/** @param {Node} node */
function isInUse(node) {
  const selection = getSelection();
  return node.contains(document.activeElement) || (selection?.type === "Range" && selection.containsNode(node, true));
}

/**
 * Moving a node loses its focus and selection, so the others move around one that is in use.
 * @param {Element} parent
 * @param {ChildNode[]} nodes
 */
function arrange(parent, nodes) {
  let next = parent.firstChild;
  for (const node of nodes) {
    if (node === next || (node.parentNode === parent && isInUse(node))) next = node.nextSibling;
    else parent.insertBefore(node, next);
  }
}

/**
 * @param {Element} parent
 * @param {(Child | Child[])[]} children
 */
function render(parent, ...children) {
  const views = presentViews(children);
  const unclaimed = groupBy([...parent.childNodes], (node) => identityOf(renderedViews.get(node) ?? ""));
  const nodes = views.map((view) => unclaimed.get(identityOf(view))?.shift() ?? createNode(parent, view));
  for (const node of [...unclaimed.values()].flat()) node.remove();
  nodes.forEach((node, index) => updateNode(node, views[index]));
  arrange(parent, nodes);
}

/**
 * @template Item, Key
 * @param {Item[]} items
 * @param {(item: Item) => Key} keyOf
 */
function groupBy(items, keyOf) {
  /** @type {Map<Key, Item[]>} */
  const groups = new Map();
  for (const item of items) {
    const key = keyOf(item);
    if (!groups.get(key)?.push(item)) groups.set(key, [item]);
  }
  return groups;
}
