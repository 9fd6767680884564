// Stored jobs: the queues of each store, and their failed jobs.
"use strict";

/**
 * @param {Store} store
 * @param {StoredQueue} queue
 */
function storedQueueRow(store, queue) {
  const { name, paused, limit } = queue;
  const pause = pauseButton(queue, (action) => requestChange(`stores/${store.id}/${action}`, { queue: name }));
  return h(
    "tr",
    { key: name },
    queueHeading(name, paused && badge("retry", "paused"), undefined, progressBar(queue)),
    countCells(queue),
    cell("Limit", limit === undefined ? note("none") : formatCount(limit)),
    h("td", {}, h("div", { class: "controls" }, pause)),
  );
}

/** @param {StoredJob} job */
function jobInputs({ steps, step, arguments: payload }) {
  const chain = steps.map((name, index) =>
    badge(index + 1 < step ? "done" : index + 1 > step ? "pending" : "failed", name),
  );
  return h(
    "dl",
    {},
    h("dt", {}, "Steps"),
    h("dd", { class: "steps" }, chain),
    h("dt", {}, "Arguments"),
    h("dd", {}, h("code", {}, payload)),
  );
}

/**
 * @param {Store} store
 * @param {StoredQueue} queue
 * @param {StoredJob} job
 */
function failedJobView(store, queue, job) {
  /** @param {string} action */
  const perform = (action) => requestChange(`stores/${store.id}/${action}`, { queue: queue.name, job: String(job.id) });
  const subject = `job ${job.id}`;
  const ended = job.ended && formatDateAndTime(job.ended);
  const facts = joinFacts(subject, queue.name, formatCountOf(job.attempts, "attempt"), ended);
  return h(
    "div",
    { key: job.id, class: "job" },
    h("details", { class: "failure" }, failureContent(job, facts), jobInputs(job)),
    h(
      "div",
      { class: "controls" },
      actionButton("Retry", subject, () => perform("retry")),
      cancelButton(subject, "It will count as cancelled and leave this list.", () => perform("cancel")),
    ),
  );
}

/** @param {Store} store */
function storeView(store) {
  const rows = store.queues.map((queue) => storedQueueRow(store, queue));
  const failedJobs = store.queues.flatMap((queue) => queue.failures.map((job) => failedJobView(store, queue, job)));
  return h(
    "div",
    { key: store.id, class: "card" },
    cardHeader("Stored jobs", note(store.address)),
    store.problem !== undefined && h("p", { class: "problem", role: "alert" }, store.problem),
    rows.length > 0 ? queueTable([...COUNT_COLUMNS, "Limit"], rows) : emptyMessage("This store has no queues yet."),
    failedJobs.length > 0 && [h("h3", {}, "Latest failed jobs"), h("div", { class: "list" }, failedJobs)],
  );
}
