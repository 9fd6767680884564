// The list of a store's jobs, with its search.
"use strict";

const STORED_STATES = /** @type {const} */ (["failed", "running", "waiting", "done", "cancelled"]);

/** @type {[string, string][]} */
const SEARCH_FIELDS = [
  ["", "anywhere"],
  ["id", "id"],
  ["argument", "argument"],
  ["error", "error"],
];

/**
 * @param {State} state
 * @param {string} [id]
 */
function storeWithId({ stores }, id) {
  return id === undefined ? stores[0] : stores.find((store) => String(store.id) === id);
}

/** @param {Store} store */
function searchForm(store) {
  const query = queryAt("jobs");
  const onsubmit = submitted(({ text, field, queue }) => {
    const link = linkTo("jobs", { store: store.id, queue, state: query.state, text: text.trim(), field });
    if (link === location.hash) forgetListing();
    location.hash = link;
    showPage();
  });
  /** @param {Event} event */
  const onchange = (event) => /** @type {HTMLSelectElement} */ (event.target).form?.requestSubmit();
  const names = [...new Set([...store.queues.map(({ name }) => name), query.queue ?? ""])].filter(Boolean);
  const queues = [["", "all"], ...names.map((name) => [name, name])];
  const text = { name: "text", type: "search", placeholder: "id, argument or error", value: query.text ?? "" };
  return h(
    "form",
    { class: "filters", role: "search", onsubmit },
    h("label", { class: "wide" }, "Search", h("input", { ...text, autocapitalize: "off" })),
    h("label", {}, "In", choice({ name: "field", value: query.field ?? "" }, SEARCH_FIELDS)),
    h("label", {}, "Queue", choice({ name: "queue", value: query.queue ?? "", onchange }, queues)),
    h("button", {}, "Search"),
  );
}

/** @param {Store} store */
function stateLinks(store) {
  const query = queryAt("jobs");
  const counts = query.queue ? store.queues.find(({ name }) => name === query.queue) : store.totals;
  const links = [...STORED_STATES, undefined].map((state) => {
    const href = linkTo("jobs", { ...query, store: store.id, state, pattern: undefined });
    const count = state && counts && h("span", { class: "note" }, formatCount(counts[state]));
    return h(
      "a",
      { key: state ?? "all", href, "aria-current": state === query.state && "page" },
      state ?? "all",
      count,
    );
  });
  return h("nav", { class: "tabs", "aria-label": "States" }, links);
}

/** @param {{ state: StoredState, suspended?: true, due?: string }} job */
function jobBadge({ state, suspended, due }) {
  return badge(state, suspended ? "suspended" : due ? "delayed" : state);
}

/**
 * @param {Listing} list
 * @param {Listing["rows"][number]} row
 */
function jobRowView({ store }, row) {
  const { id, queue, name, attempts, ended, pushed, result } = row;
  const time = ended ?? pushed;
  const facts = joinFacts(queue, attempts > 1 && `${attempts} attempts`, time && formatDateAndTime(time));
  /** @param {"retried" | "cancelled"} change */
  function onChange(change) {
    row.result = change;
    showPage();
  }
  return h(
    "div",
    { key: `${id} ${queue}`, class: "job" },
    h(
      "span",
      { class: "line" },
      h("a", { class: "name", href: linkTo("job", { store, queue, id }) }, `${id} ${name}`),
      result ? badge(result === "retried" ? "done" : "cancelled", result) : jobBadge(row),
    ),
    note(facts),
    h("code", { class: "arguments" }, row.arguments),
    row.error !== undefined && h("span", { class: "error" }, row.error),
    jobControls(store, row, onChange, result !== undefined),
  );
}

/** @param {Listing} list */
function listingSummary({ rows, counts, loading, searched, next, query, problem }) {
  const before = counts.reduce((sum, count) => sum + count, 0);
  if (problem !== undefined) return "";
  if (loading) return searched > 0 ? `Searching: ${formatCountOf(searched, "job")} so far` : "Searching";
  if (rows.length === 0) return before > 0 ? "There are no more." : "No job is found.";
  const range = `${formatCount(before + 1)}–${formatCount(before + rows.length)}`;
  if (!next) return `Jobs ${range} of ${formatCount(before + rows.length)}`;
  return `Jobs ${range}, and ${query.text || query.pattern ? "perhaps " : ""}more follow`;
}

/**
 * @param {Listing} list
 * @param {string} label
 */
function pager(list, label) {
  /** @param {1 | -1} step */
  function turn(step) {
    turnPage(list, step);
    if (label === "below") byId("listing").focus();
  }
  function refresh() {
    forgetListing();
    showPage();
  }
  return h(
    "div",
    { key: label, class: "pager" },
    h("span", { class: "note", "aria-live": label === "above" && "polite" }, listingSummary(list)),
    label === "above" && plainButton("Refresh", refresh),
    plainButton("Previous", () => turn(-1), list.cursors.length === 1),
    plainButton("Next", () => turn(1), !list.next || list.loading !== undefined),
  );
}

/** @param {State} state */
function jobsView(state) {
  const query = queryAt("jobs");
  const store = storeWithId(state, query.store);
  if (!store) return [h("div", { class: "card" }, emptyMessage("That store is not open."))];
  const list = currentListing(state, store);
  const { pattern } = query;
  const widen = h("a", { href: linkTo("jobs", { ...query, pattern: undefined }) }, "Show all errors");
  return [
    h(
      "div",
      { key: "search", class: "card" },
      cardHeader("Stored jobs", note(store.address)),
      searchForm(store),
      stateLinks(store),
    ),
    list.grouping && jobGroupsView(list.grouping),
    h(
      "div",
      { key: "listing", id: "listing", class: "card", tabindex: -1 },
      pattern !== undefined && h("p", { class: "narrowed" }, "Errors like ", h("code", {}, pattern), " ", widen),
      pager(list, "above"),
      list.problem !== undefined && h("p", { class: "problem", role: "alert" }, list.problem),
      h(
        "div",
        { class: "list whole" },
        list.rows.map((row) => jobRowView(list, row)),
      ),
      list.rows.length > JOBS_IN_PAGE / 5 && pager(list, "below"),
    ),
  ];
}
