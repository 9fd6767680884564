// Puts the page together, and starts it.
"use strict";

/** The sections are drawn only with the first state, so the browser cannot go to the one in the address by itself. */
let hasArrived = false;

/** @param {State} state */
function showOverview(state) {
  render(byId("figures"), figuresView(state));
  render(byId("stores"), state.stores.map(storeView));
  if (state.store_only) return;
  render(byId("queues"), queuesView(state));
  render(byId("failures"), failuresView(state));
  render(byId("tasks"), tasksView(state));
  render(byId("graphs"), state.graphs.map(graphView));
  render(byId("timeline"), timelineView(state));
  revealGraphFailures();
  drawCharts(state.history);
}

function showPage() {
  showStatus();
  const { state } = feed;
  if (!state) return;
  const { name } = currentPlace();
  document.body.classList.toggle("store-only", state.store_only);
  render(byId("title"), state.title);
  render(byId("clock"), !state.store_only && `up ${formatDuration(state.now)}`);
  render(byId("navigation"), navigationView(state));
  byId("overview").hidden = name === "jobs" || name === "job";
  render(byId("jobs"), name === "jobs" && jobsView(state));
  render(byId("job"), name === "job" && jobView(state));
  if (!byId("overview").hidden) showOverview(state);
  const awaitsStore = ["stores", "jobs", "job"].includes(name) && state.stores.length === 0;
  if (hasArrived || awaitsStore) return;
  hasArrived = true;
  goToSection();
}

/** @returns {Query} */
function stateQuery() {
  const { text, queue, state } = queryAt("tasks");
  return { task_text: text, task_queue: queue, task_state: state, stored_text: queryAt("stores").text };
}

// The charts are on canvases, which a style sheet cannot recolour.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showPage);

addEventListener("hashchange", () => {
  if (!["jobs", "job"].includes(currentPlace().name)) forgetListing();
  feed.refresh();
  showPage();
  goToSection();
});

// A link to where the page already is changes no address, and so makes no event.
byId("navigation").addEventListener("click", ({ target }) => {
  if (target instanceof HTMLAnchorElement && target.hash === location.hash) goToSection();
});

watchForEnd((state) => {
  takeState(state);
  showPage();
});
pollState(stateQuery, showPage);
