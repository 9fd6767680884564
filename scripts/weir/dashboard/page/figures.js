// The row of headline figures.
"use strict";

const THROUGHPUT_SAMPLES = 5;
const NO_QUEUE = "(spawned)";

/**
 * @param {string} label
 * @param {string} value
 * @param {string} detail
 * @param {{ tone?: Tone, href?: string }} [options]
 */
function figure(label, value, detail, { tone, href } = {}) {
  const attributes = { class: "figure", "data-label": label, "data-tone": tone, href };
  return h(href ? "a" : "div", attributes, h("h2", {}, label), h("strong", {}, value), note(detail));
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
 * @param {{ busy: number, paused: number }} queues How many are so.
 * @param {(state: StoredState) => string | undefined} linkOf
 */
function countFigures(totals, { busy, paused }, linkOf) {
  /** @param {keyof Counts} field */
  const count = (field) => formatCount(sumOf(totals, field));
  const skipped = sumOf(totals, "skipped");
  const failed = sumOf(totals, "failed") - skipped;
  const pauses = `${paused > 0 ? formatCountOf(paused, "queue") : "nothing"} paused`;
  const besideFailed = joinFacts(skipped > 0 && `${count("skipped")} skipped`, `${count("retried")} retried`);
  return [
    figure("Running", count("running"), `in ${formatCountOf(busy, "queue")}`, { href: linkOf("running") }),
    figure("Waiting", count("waiting"), pauses, { href: linkOf("waiting") }),
    figure("Done", count("done"), `${count("cancelled")} cancelled`, { href: linkOf("done") }),
    figure("Failed", formatCount(failed), besideFailed, {
      href: linkOf("failed"),
      tone: failed > 0 ? "failed" : undefined,
    }),
  ];
}

/** @param {StoredState} state */
function linkInRun(state) {
  if (state === "failed") return linkTo("failures");
  return state === "done" ? undefined : linkTo("tasks", { state });
}

/** @param {State} state */
function figuresView({ store_only, stores: [store], totals, queues, history, memory, lag }) {
  if (store_only) {
    return store
      ? countFigures([store.totals], store.totals, (state) => linkTo("jobs", { store: store.id, state }))
      : [];
  }
  const queueTotals = totals.filter(({ name }) => name !== NO_QUEUE); // as in the charts
  const busy = queueTotals.filter((total) => total.running > 0).length;
  const paused = queues.filter((queue) => queue.paused).length;
  const recent = history.slice(-1 - THROUGHPUT_SAMPLES);
  const throughput = recent.length > 0 ? perSecond(recent[0], recent[recent.length - 1], "done") : 0;
  return [
    figure("Throughput", `${formatRounded(throughput)}/s`, `loop lag ${formatDuration(lag)}`),
    ...countFigures(queueTotals, { busy, paused }, linkInRun),
    figure("Memory", formatBytes(memory.used), `cap ${formatBytes(memory.cap)}`),
  ];
}
