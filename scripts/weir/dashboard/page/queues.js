// The run's queues, and their controls.
"use strict";

/** @type {Partial<Record<Hold, string>>} */
const HOLD_LABELS = { limit: "at its limit", rate: "held by rate", memory: "held by memory" };

/** @param {Queue} queue */
function queueStatus({ paused, running, waiting, held_by }) {
  if (paused) return badge("retry", "paused");
  if (running + waiting === 0) return badge("cancelled", "idle");
  const hold = held_by && HOLD_LABELS[held_by];
  if (hold) return badge("waiting", hold);
  return running > 0 ? badge("running", "running") : badge("waiting", "waiting");
}

/** @param {Queue} queue */
function queueRemark({ total, rate, bytes, done, failed, cancelled }) {
  return note(
    joinFacts(
      total !== undefined && `${formatCount(done + failed + cancelled)} of ${formatCount(total)}`,
      rate !== undefined && `up to ${formatRate(rate)}`,
      bytes >= 1024 && formatBytes(bytes),
    ),
  );
}

/**
 * @param {string} label
 * @param {Histogram} [histogram]
 */
function histogramCell(label, histogram) {
  if (!histogram?.count) return cell(label, note("–"));
  const percentiles = /** @type {const} */ (["p50", "p90", "p99", "max"]);
  const title = joinFacts(...percentiles.map((name) => `${name} ${formatDuration(histogram[name])}`));
  return cell(label, h("span", { title }, formatDuration(histogram.p50)));
}

/** @param {Queue} queue */
function limitForm({ id, name, limit }) {
  /** @param {Event} event */
  async function onsubmit(event) {
    event.preventDefault();
    const form = /** @type {HTMLFormElement} */ (event.target);
    const input = /** @type {HTMLInputElement} */ (form.elements[0]);
    const value = String(input.valueAsNumber);
    if (await requestChange(`queues/${id}/limit`, { value })) form.reset(); // so that it follows the state again
  }
  const field = { type: "number", min: 1, required: true, placeholder: "none", "aria-label": `Limit of ${name}` };
  return h(
    "form",
    { class: "limit", onsubmit },
    h("input", { ...field, value: limit, disabled: runHasEnded }),
    h("button", { "aria-label": `Set the limit of ${name}`, disabled: runHasEnded }, "Set"),
  );
}

/**
 * @param {Queue} queue
 * @param {Total} [total]
 */
function queueRow(queue, total) {
  /** @param {string} action */
  const perform = (action) => requestChange(`queues/${queue.id}/${action}`);
  const consequence = "All its tasks are cancelled, and it takes no new ones.";
  const cancel = cancelButton(`queue ${queue.name}`, consequence, () => perform("cancel"));
  return h(
    "tr",
    { key: queue.id },
    queueHeading(queue.name, queueStatus(queue), queueRemark(queue), progressBar(queue, queue.total)),
    countCells(queue),
    histogramCell("Wait p50", total?.wait),
    histogramCell("Run p50", total?.run),
    cell("Limit", limitForm(queue)),
    h("td", {}, h("div", { class: "controls" }, pauseButton(queue, perform), cancel)),
  );
}

/** @param {State} state */
function queuesView({ queues, totals }) {
  const totalsByName = new Map(totals.map((total) => [total.name, total]));
  const rows = [...queues].sort((a, b) => a.id - b.id).map((queue) => queueRow(queue, totalsByName.get(queue.name)));
  const columns = [...COUNT_COLUMNS, "Wait p50", "Run p50", "Limit"];
  return [
    cardHeader("Queues"),
    rows.length > 0 ? queueTable(columns, rows) : emptyMessage("No queue has had a task yet."),
  ];
}
