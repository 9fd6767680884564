// The queues of each store. Their counts lead to the jobs.
"use strict";

const QUEUES_WITHOUT_FILTER = 10;

/**
 * @param {Store} store
 * @param {StoredQueue} queue
 */
function storedQueueRow(store, queue) {
  const { name, limit, delayed, blocked, suspended, oldest } = queue;
  const pause = pauseButton(queue, (action) => requestChange(`stores/${store.id}/${action}`, { queue: name }));
  const remark = joinFacts(
    holdShares(queue.held_seconds),
    oldest >= 1 && `oldest ${formatDuration(oldest)}`,
    ...Object.entries({ delayed, blocked, suspended }).map(([kind, n]) => n > 0 && `${formatCount(n)} ${kind}`),
  );
  /** @param {keyof Counts} state */
  const linkOf = (state) => state !== "retried" && linkTo("jobs", { store: store.id, queue: name, state });
  return h(
    "tr",
    { key: name },
    queueHeading(name, queueStatus(queue, queue.bound), remark, progressBar(queue)),
    countCells(queue, STORED_COUNTS, linkOf),
    cell("Limit", limit === undefined ? note("none") : formatCount(limit)),
    h("td", {}, h("div", { class: "controls" }, pause)),
  );
}

/** @param {Store} store */
function storeView(store) {
  const { queues, queue_count, matching } = store;
  const text = queryAt("stores").text ?? "";
  const rows = queues.map((queue) => storedQueueRow(store, queue));
  const remark = joinFacts(
    store.address,
    formatCountOf(queue_count, "queue"),
    matching < queue_count && `${formatCount(matching)} found`,
    queues.length < matching && `the ${queues.length} with the most failed or unfinished jobs are shown`,
  );
  const filter = filterBox("Filter the queues", text, (typed) => changeFilter("stores", { text: typed }));
  return h(
    "div",
    { key: store.id, class: "card" },
    cardHeader(
      "Stored queues",
      note(remark),
      h("a", { href: linkTo("jobs", { store: store.id }) }, "Search the jobs"),
      (queue_count > QUEUES_WITHOUT_FILTER || text !== "") && filter,
    ),
    store.problem !== undefined && h("p", { class: "problem", role: "alert" }, store.problem),
    rows.length > 0
      ? queueTable([...STORED_COUNTS.map(capitalized), "Limit"], rows)
      : emptyMessage(queue_count > 0 ? "No queue has that in its name." : "This store has no queues yet."),
  );
}
