// The parts that several cards share.
"use strict";

/** @typedef {Outcome | "running" | "waiting" | "pending" | "retry"} Tone What the styles have a colour for. */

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
 * @param {string} verb
 * @param {string} subject Tells a screen reader which of the like buttons this is.
 * @param {() => unknown} onclick
 */
function actionButton(verb, subject, onclick) {
  const attributes = { type: "button", "data-verb": verb, "aria-label": `${verb} ${subject}`, onclick };
  return h("button", { ...attributes, disabled: runHasEnded }, verb);
}

/**
 * @param {{ name: string, paused: boolean }} queue
 * @param {(action: "pause" | "resume") => unknown} perform
 */
function pauseButton({ name, paused }, perform) {
  return actionButton(paused ? "Resume" : "Pause", name, () => perform(paused ? "resume" : "pause"));
}

/**
 * @param {Counts} counts
 * @param {number} [total]
 */
function progressBar(counts, total = 0) {
  const tones = /** @type {const} */ (["done", "failed", "cancelled", "running"]);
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

const COUNT_COLUMNS = ["Running", "Waiting", "Done", "Failed", "Retried"];

/** @param {Counts} counts */
function countCells({ running, waiting, done, failed, retried }) {
  return [running, waiting, done, failed, retried].map((count, index) =>
    cell(COUNT_COLUMNS[index], h("span", { class: "count", "data-zero": count === 0 }, formatCount(count))),
  );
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
 * @param {Child} remark
 * @param {View} progress
 */
function queueHeading(name, status, remark, progress) {
  const line = h("div", { class: "line" }, h("span", { class: "name" }, name), status, remark);
  return h("th", { scope: "row" }, line, progress);
}

/** @param {(string | false | undefined)[]} facts */
function joinFacts(...facts) {
  return facts.filter(Boolean).join(" · ");
}
