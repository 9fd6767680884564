// The run's queues, and their controls.
"use strict";

const OTHER_NAMES = "(other)";

/**
 * @param {Queue} queue
 * @param {Total} [total]
 */
function queueRemark({ total: size, rate, held_by, bytes, done, failed, cancelled }, total) {
  return joinFacts(
    size !== undefined && `${formatCount(done + failed + cancelled)} of ${formatCount(size)}`,
    holdShares(total?.held),
    rate !== undefined && held_by !== "rate" && `up to ${formatRate(rate)}`,
    bytes >= 1024 && formatBytes(bytes),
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

/**
 * @param {Queue} queue
 * @param {Total} [total]
 */
function queueRow(queue, total) {
  /** @param {string} action */
  const perform = (action) => requestChange(`queues/${queue.id}/${action}`);
  const consequence = "All its tasks are cancelled, and it takes no new ones.";
  const cancel = cancelButton(`queue ${queue.name}`, consequence, () => perform("cancel"));
  /** @param {keyof Counts} state */
  function linkOf(state) {
    if (state === "running" || state === "waiting") return linkTo("tasks", { queue: queue.id, state });
    return state === "failed" && linkTo("failures", { queue: queue.name });
  }
  return h(
    "tr",
    { key: queue.id },
    queueHeading(queue.name, queueStatus(queue, queue), queueRemark(queue, total), progressBar(queue, queue.total)),
    countCells(queue, QUEUE_COUNTS, linkOf),
    histogramCell("Wait p50", total?.wait),
    histogramCell("Run p50", total?.run),
    cell("Limit", limitForm(queue)),
    h("td", {}, h("div", { class: "controls" }, pauseButton(queue, perform), cancel)),
  );
}

/**
 * For the queues of a name that have no rows of their own: those that are closed or gone, or are one too many.
 * @param {Total} total
 * @param {Queue[]} listed
 */
function remainderRow(total, listed) {
  const rest = { ...total };
  for (const count of [...STORED_COUNTS, /** @type {const} */ ("skipped")]) rest[count] -= sumOf(listed, count);
  const unfinished = rest.running + rest.waiting;
  if (unfinished + rest.done + rest.failed + rest.cancelled <= 0) return false;
  const closed = listed.length > 0 ? "earlier ones, closed" : "closed";
  const status = unfinished > 0 ? badge("running", "further queues") : badge("cancelled", closed);
  /** @param {keyof Counts} state */
  const linkOf = (state) =>
    state === "failed" && linkTo("failures", { queue: total.name === OTHER_NAMES ? undefined : total.name });
  return h(
    "tr",
    { key: `rest of ${total.name}` },
    queueHeading(total.name, status, joinFacts(holdShares(total.held)), progressBar(rest)),
    countCells(rest, QUEUE_COUNTS, linkOf),
    histogramCell("Wait p50", total.wait),
    histogramCell("Run p50", total.run),
    h("td", { class: "blank", colspan: 2 }),
  );
}

/** @param {State} state */
function queuesView({ queues, totals }) {
  const totalsByName = new Map(totals.map((total) => [total.name, total]));
  const listed = groupBy(queues, ({ name }) => (totalsByName.has(name) ? name : OTHER_NAMES));
  const rows = presentViews([
    [...queues].sort((a, b) => a.id - b.id).map((queue) => queueRow(queue, totalsByName.get(queue.name))),
    totals.map((total) => total.name !== NO_QUEUE && remainderRow(total, listed.get(total.name) ?? [])),
  ]);
  const columns = [...QUEUE_COUNTS.map(capitalized), "Wait p50", "Run p50", "Limit"];
  return [
    cardHeader("Queues"),
    rows.length > 0 ? queueTable(columns, rows) : emptyMessage("No queue has had a task yet."),
  ];
}
