// The parts that several cards share.
"use strict";

/** @typedef {Outcome | "running" | "waiting" | "pending" | "skipped" | "retry"} Tone What the styles have a colour for. */

/**
 * @param {string} title
 * @param {Child[]} asides
 */
function cardHeader(title, ...asides) {
  return h("header", {}, h("h2", {}, title), asides);
}

/** @param {string} text */
function note(text) {
  return h("span", { class: "note" }, text);
}

/** @param {string} text */
function emptyMessage(text) {
  return h("p", { class: "empty" }, text);
}

/**
 * @param {Tone} tone
 * @param {string} text
 */
function badge(tone, text) {
  return h("span", { class: "badge", "data-tone": tone }, text);
}

/** @param {[Tone, string][]} entries */
function legend(entries) {
  return h(
    "ul",
    { class: "legend" },
    entries.map(([tone, text]) => h("li", { "data-tone": tone }, text)),
  );
}

/**
 * A button that is off keeps the keyboard's focus, which a disabled one would lose.
 * @param {string} label
 * @param {() => unknown} perform
 * @param {boolean} [isOff]
 * @param {Attributes} [attributes]
 */
function plainButton(label, perform, isOff = false, attributes = {}) {
  function onclick() {
    if (!isOff) perform();
  }
  return h("button", { type: "button", "aria-disabled": isOff && "true", onclick, ...attributes }, label);
}

/**
 * A button that changes something, and so is off unless weir answers.
 * @param {string} verb
 * @param {string} subject Tells a screen reader which of the like buttons this is.
 * @param {() => unknown} perform
 * @param {boolean} [isOff]
 */
function actionButton(verb, subject, perform, isOff = false) {
  const attributes = { "data-verb": verb, "aria-label": `${verb} ${subject}` };
  return plainButton(verb, perform, isOff || !acceptsChanges(), attributes);
}

/** @param {Event} event */
function typedText(event) {
  return /** @type {HTMLInputElement} */ (event.target).value;
}

/**
 * Makes a form's `onsubmit`.
 * @param {(fields: Record<string, string>) => unknown} perform
 */
function submitted(perform) {
  return (/** @type {Event} */ event) => {
    event.preventDefault();
    const fields = new FormData(/** @type {HTMLFormElement} */ (event.target));
    perform(Object.fromEntries([...fields].map(([name, value]) => [name, String(value)])));
  };
}

/**
 * @param {string} label
 * @param {string} value
 * @param {(typed: string) => void} onType
 */
function filterBox(label, value, onType) {
  const field = { type: "search", class: "filter", placeholder: label, "aria-label": label, autocapitalize: "off" };
  return h("input", { ...field, value, oninput: (event) => onType(typedText(event)) });
}

/**
 * @param {Attributes} attributes
 * @param {string[][]} options The value and the label of each.
 */
function choice(attributes, options) {
  return h(
    "select",
    attributes,
    options.map(([value, label]) => h("option", { key: value, value }, label)),
  );
}

/**
 * @param {{ name: string, paused: boolean }} queue
 * @param {(action: "pause" | "resume") => unknown} perform
 */
function pauseButton({ name, paused }, perform) {
  return actionButton(paused ? "Resume" : "Pause", name, () => perform(paused ? "resume" : "pause"));
}

/**
 * @param {Counts} given
 * @param {number} [total]
 */
function progressBar(given, total = 0) {
  const tones = /** @type {const} */ (["done", "failed", "skipped", "cancelled", "running"]);
  const { skipped = 0 } = given;
  const counts = { ...given, skipped, failed: given.failed - skipped };
  const whole = Math.max(
    1,
    total,
    tones.reduce((sum, tone) => sum + counts[tone], counts.waiting),
  );
  let filled = 0;
  const segments = tones.map((tone) => {
    const x = formatPercent(filled / whole);
    filled += counts[tone];
    return h("rect", { "data-tone": tone, x, width: formatPercent(counts[tone] / whole), height: "100%" });
  });
  return h("svg", { class: "progress", "aria-hidden": "true" }, segments);
}

/**
 * @param {string} label Shown beside it on a narrow screen, where the table has no head.
 * @param {Child[]} content
 */
function cell(label, ...content) {
  return h("td", { "data-label": label }, content);
}

const QUEUE_COUNTS = /** @type {const} */ (["running", "waiting", "done", "failed", "retried"]);
const STORED_COUNTS = /** @type {const} */ (["running", "waiting", "done", "failed", "cancelled", "retried"]);

/**
 * @param {Counts[]} list
 * @param {keyof Counts} field
 */
function sumOf(list, field) {
  return list.reduce((sum, counts) => sum + (counts[field] ?? 0), 0);
}

/**
 * @param {Counts & { name: string }} counts
 * @param {readonly (keyof Counts)[]} fields
 * @param {(field: keyof Counts) => string | false} linkOf
 */
function countCells(counts, fields, linkOf) {
  return fields.map((field) => {
    const skipped = field === "failed" ? (counts.skipped ?? 0) : 0;
    const count = (counts[field] ?? 0) - skipped;
    const href = count > 0 && linkOf(field);
    const link = href && { href, "aria-label": `${formatCount(count)} ${field} in ${counts.name}` };
    return cell(
      capitalized(field),
      h(link ? "a" : "span", { class: "count", "data-zero": count === 0, ...link }, formatCount(count)),
      skipped > 0 && h("span", { class: "note skipped" }, `${formatCount(skipped)} skipped`),
    );
  });
}

/**
 * @param {string[]} columns
 * @param {View[]} rows
 */
function queueTable(columns, rows) {
  const headings = ["Queue", ...columns].map((column) => h("th", { scope: "col" }, column));
  return h("table", {}, h("thead", {}, h("tr", {}, headings, h("td"))), h("tbody", {}, rows));
}

/**
 * @param {string} name
 * @param {Child} status
 * @param {string} remark
 * @param {View} progress
 */
function queueHeading(name, status, remark, progress) {
  const line = h("div", { class: "line" }, h("span", { class: "name" }, name), status);
  return h("th", { scope: "row" }, line, progress, h("div", { class: "note remark", title: remark }, remark));
}

/** @param {(string | false | undefined)[]} facts */
function joinFacts(...facts) {
  return facts.filter(Boolean).join(" · ");
}
