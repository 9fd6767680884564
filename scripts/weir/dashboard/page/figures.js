// The row of headline figures.
"use strict";

const THROUGHPUT_SAMPLES = 5;
const NO_QUEUE = "(spawned)";

/**
 * @param {string} label
 * @param {string} value
 * @param {string} detail
 * @param {Tone} [tone]
 */
function figure(label, value, detail, tone) {
  const attributes = { class: "figure", "data-label": label, "data-tone": tone };
  return h("div", attributes, h("h2", {}, label), h("strong", {}, value), note(detail));
}

/**
 * @param {Sample} earlier
 * @param {Sample} later
 * @param {"done" | "failed"} outcome
 */
function perSecond(earlier, later, outcome) {
  return later.now > earlier.now ? (later[outcome] - earlier[outcome]) / (later.now - earlier.now) : 0;
}

/**
 * @param {Counts[]} totals
 * @param {{ paused: boolean }[]} queues
 */
function countFigures(totals, queues) {
  /** @param {keyof Counts} field */
  const sum = (field) => totals.reduce((count, total) => count + total[field], 0);
  const busy = totals.filter((total) => total.running > 0).length;
  const paused = queues.filter((queue) => queue.paused).length;
  const alarm = sum("failed") > 0 ? "failed" : undefined;
  return [
    figure("Running", formatCount(sum("running")), `in ${formatCountOf(busy, "queue")}`),
    figure("Waiting", formatCount(sum("waiting")), `${paused > 0 ? formatCountOf(paused, "queue") : "nothing"} paused`),
    figure("Done", formatCount(sum("done")), `${formatCount(sum("cancelled"))} cancelled`),
    figure("Failed", formatCount(sum("failed")), `${formatCount(sum("retried"))} retried`, alarm),
  ];
}

/** @param {State} state */
function figuresView({ store_only, stores, totals, queues, history, memory, lag }) {
  const storedQueues = stores.flatMap((store) => store.queues);
  if (store_only) return countFigures(storedQueues, storedQueues);
  const queueTotals = totals.filter(({ name }) => name !== NO_QUEUE); // as in the charts
  const recent = history.slice(-1 - THROUGHPUT_SAMPLES);
  const throughput = recent.length > 0 ? perSecond(recent[0], recent[recent.length - 1], "done") : 0;
  return [
    figure("Throughput", `${formatRounded(throughput)}/s`, `loop lag ${formatDuration(lag)}`),
    ...countFigures(queueTotals, queues),
    figure("Memory", formatBytes(memory.used), `cap ${formatBytes(memory.cap)}`),
  ];
}
