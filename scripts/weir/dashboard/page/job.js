// One stored job, with all that is known of it.
"use strict";

const JOB_POLL_MS = 700;
const LARGE_JOB_POLL_MS = 10_000;
const LARGE_JOB_LETTERS = 100_000;

/** @type {{ key: string, job?: StoredJob, problem?: string, nextPoll: number } | undefined} */
let shownJob;

/**
 * @param {NonNullable<typeof shownJob>} shown
 * @param {Store} store
 */
async function loadJob(shown, store) {
  const { queue, id } = queryAt("job");
  shown.nextPoll = Infinity;
  try {
    /** @type {StoredJob} */
    const job = await askServer(`stores/${store.id}/job`, { queue, job: id });
    Object.assign(shown, { job, problem: undefined });
  } catch (error) {
    shown.problem = messageOf(error);
  }
  const size = (shown.job?.arguments.length ?? 0) + (shown.job?.results?.length ?? 0);
  shown.nextPoll = Date.now() + (size > LARGE_JOB_LETTERS ? LARGE_JOB_POLL_MS : JOB_POLL_MS);
  showPage();
}

/**
 * @param {number} store
 * @param {{ queue: string, id: number }} job
 */
function jobLink(store, { queue, id }) {
  return h("a", { href: linkTo("job", { store, queue, id }) }, `job ${id} of ${queue}`);
}

/** @param {string} [json] */
function valueView(json) {
  return json !== undefined && h("pre", { class: "value", tabindex: 0 }, formatJson(json));
}

/** @param {StoredJob} job */
function chainView({ steps, step, state }) {
  const badges = steps.map((name, index) =>
    badge(state === "done" || index + 1 < step ? "done" : index + 1 > step ? "pending" : state, name),
  );
  return h("div", { class: "steps" }, badges);
}

/** @param {Child[][]} entries */
function entriesView(entries) {
  return h(
    "ul",
    { class: "entries" },
    entries.map((parts) => h("li", {}, parts)),
  );
}

/** @param {NonNullable<StoredJob["history"]>[number]} entry */
function historyEntry({ step, state, results, error, due, children }) {
  const tone = state === "done" || state === "failed" ? state : "waiting";
  const remark = due ? `until ${formatDateAndTime(due)}` : children !== undefined && `${formatCount(children)} pushed`;
  return [
    h("strong", {}, step),
    badge(tone, state),
    remark && note(remark),
    results !== undefined && results !== "[]" && h("code", {}, results),
    error !== undefined && h("span", { class: "error" }, error),
  ];
}

/**
 * @param {number} store
 * @param {NonNullable<StoredJob["children"]>} children
 */
function childrenView(store, { count, unfinished, jobs }) {
  const listed = jobs.length < count ? `; listed are ${formatCount(jobs.length)} that are not done` : "";
  return h(
    "div",
    {},
    `${formatCount(count)}, of which ${formatCount(unfinished)} unfinished${listed}`,
    entriesView(jobs.map((child) => [jobLink(store, child), badge(child.state, child.state)])),
  );
}

/**
 * @param {number} store
 * @param {StoredJob} job
 */
function jobFacts(store, job) {
  /** @param {string} [time] */
  const timeOf = (time) => time && formatDateAndTime(time);
  const errors = job.errors?.map(({ attempt, at, error }) => [
    note(joinFacts(`attempt ${attempt}`, timeOf(at))),
    h("span", { class: "error" }, error),
  ]);
  /** @type {[string, Child][]} */
  const facts = [
    ["Error", job.error !== undefined && h("span", { class: "error" }, job.error)],
    ["Traceback", job.traceback?.includes("\n") && h("pre", { class: "value", tabindex: 0 }, job.traceback)],
    ["Waits for", job.waits_for],
    ["Progress", valueView(job.progress)],
    ["Steps", chainView(job)],
    ["Arguments", valueView(job.arguments)],
    ["Results", valueView(job.results)],
    ["History", job.history && entriesView(job.history.map(historyEntry))],
    ["Children", job.children && childrenView(store, job.children)],
    ["Parent", job.parent && jobLink(store, job.parent)],
    ["Earlier errors", errors && entriesView(errors)],
    ["Key", job.key],
    ["Unique", job.unique],
    ["Attempts", formatCount(job.attempts)],
    ["Pushed", timeOf(job.pushed)],
    ["Due", timeOf(job.due)],
    ["Ended", timeOf(job.ended)],
  ];
  const rows = facts.flatMap(([name, value]) =>
    value ? [h("dt", { key: name }, name), h("dd", { key: name, "data-label": name }, value)] : [],
  );
  return h("dl", { class: "facts" }, rows);
}

/** @param {State} state */
function jobView(state) {
  const query = queryAt("job");
  const store = storeWithId(state, query.store);
  if (!store) return [h("div", { class: "card" }, emptyMessage("That store is not open."))];
  const key = `${state.run} ${location.hash}`;
  const shown = (shownJob = shownJob?.key === key ? shownJob : { key, nextPoll: 0 });
  if (Date.now() >= shown.nextPoll && acceptsChanges()) loadJob(shown, store);
  const { job, problem } = shown;

  /** @param {"retried" | "cancelled"} result */
  function onChange(result) {
    const row = listing?.rows.find(({ id, queue }) => id === job?.id && queue === job.queue);
    if (row) row.result = result;
    shown.nextPoll = 0;
    showPage();
  }
  const back = listing?.key.replace(/^\S* /, "") ?? linkTo("jobs", { store: store.id, queue: query.queue });
  const title = `Job ${query.id} of ${query.queue}`;
  const header = job
    ? cardHeader(title, note(job.name), jobBadge(job), jobControls(store.id, job, onChange))
    : cardHeader(title);
  return [
    h("a", { key: "back", href: back }, "← Stored jobs"),
    h(
      "div",
      { key, class: "card" },
      header,
      problem !== undefined && h("p", { class: "problem", role: "alert" }, problem),
      job && (job.state === "waiting" || job.state === "running") && eventForm(store.id, job),
      job && jobFacts(store.id, job),
    ),
  ];
}
