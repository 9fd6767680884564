// Shows each state that arrives, and how the connection stands.
"use strict";

/** @type {Record<Connection | "stopping", { tone: Tone, label: string, notice?: string }>} */
const CONNECTION_LOOKS = {
  live: { tone: "done", label: "Live" },
  stopping: { tone: "retry", label: "Stopping" },
  busy: { tone: "retry", label: "Busy" },
  ended: { tone: "cancelled", label: "Ended", notice: "The run has ended. This is the last that was seen of it." },
  refused: {
    tone: "failed",
    label: "No access",
    notice: "The token is missing or wrong. Open the address that weir printed when it started.",
  },
};

/** @type {State | undefined} */
let shownState;
let runHasEnded = false;

/** @param {State} state */
function showRun(state) {
  render(byId("clock"), `up ${formatDuration(state.now)}`);
  render(byId("queues"), queuesView(state));
  render(byId("timeline"), timelineView(state));
  render(byId("graphs"), state.graphs.map(graphView));
  render(byId("tasks"), tasksView(state));
  render(byId("failures"), failuresView(state));
  drawCharts(state.history);
}

function showState() {
  if (!shownState) return;
  document.title = `${shownState.title} · weir`;
  document.body.classList.toggle("store-only", shownState.store_only);
  byId("figures").hidden = false;
  byId("run").hidden = shownState.store_only;
  render(byId("title"), shownState.title);
  render(byId("figures"), figuresView(shownState));
  render(byId("stores"), shownState.stores.map(storeView));
  if (!shownState.store_only) showRun(shownState);
}

/** @param {Connection} connection */
function showConnection(connection) {
  const { tone, label, notice } =
    CONNECTION_LOOKS[connection === "live" && shownState?.stopping ? "stopping" : connection];
  byId("connection").dataset.tone = tone;
  render(byId("connection"), label);
  byId("notice").hidden = !notice;
  render(byId("notice"), notice);
}

// The charts are on canvases, which a style sheet cannot recolour.
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", showState);

pollState((connection, state) => {
  shownState = state ?? shownState;
  runHasEnded = connection === "ended" || connection === "refused";
  showConnection(connection);
  showState();
});
