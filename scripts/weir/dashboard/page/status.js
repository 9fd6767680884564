// Says how the connection stands, and how the run has ended.
"use strict";

/** @typedef {{ tone: Tone, label: string, notice?: string }} Status */

const SIGNAL_STATUS = 128;

/**
 * @param {State} state
 * @returns {Status}
 */
function endStatus({ exit_status: status = 0, store_only, time }) {
  const when = `at ${formatTimeOfDay(time)}`;
  if (store_only) return { tone: "cancelled", label: "Ended", notice: `The server was stopped ${when}.` };
  /** @type {(tone: Tone, label: string, verb: string) => Status} */
  const ended = (tone, label, verb) => ({
    tone,
    label,
    notice: `The run ${verb} ${when}, with exit status ${status}. This is its last state.`,
  });
  if (status === 0) return ended("done", "Succeeded", "succeeded");
  return status > SIGNAL_STATUS ? ended("cancelled", "Stopped", "was stopped") : ended("failed", "Failed", "failed");
}

/** @returns {Status} */
function currentStatus() {
  const { connection, state, heardAt, restartedAt } = feed;
  const age = state ? ` This is how it was at ${formatTimeOfDay(heardAt)}.` : "";
  if (connection === "connecting") return { tone: "cancelled", label: "Connecting" };
  if (connection === "busy") return { tone: "retry", label: "Busy" };
  if (connection === "ended" && state) return endStatus(state);
  if (connection === "silent") {
    return { tone: "retry", label: "Not answering", notice: `weir is not answering. A task may hold its loop.${age}` };
  }
  if (connection === "reconnecting") {
    const notice = `Reconnecting. The network is down, or weir has been killed.${age}`;
    return { tone: "retry", label: "Reconnecting", notice };
  }
  if (connection === "refused") {
    const cause = state ? "The run has restarted with another token." : "The token is missing or wrong.";
    const notice = `${cause} Open the address that weir printed when it started.${age}`;
    return { tone: "failed", label: state ? "Restarted" : "No access", notice };
  }
  const notice =
    restartedAt === undefined
      ? undefined
      : `The run has restarted. This is the new one, first seen at ${formatTimeOfDay(restartedAt)}.`;
  return state?.stopping ? { tone: "retry", label: "Stopping", notice } : { tone: "done", label: "Live", notice };
}

function showStatus() {
  const { tone, label, notice } = currentStatus();
  function dismiss() {
    feed.restartedAt = undefined;
    showStatus();
  }
  const isNews = feed.connection === "live";
  byId("connection").dataset.tone = tone;
  render(byId("connection"), label);
  byId("notice").hidden = !notice;
  byId("notice").dataset.tone = isNews ? "retry" : tone;
  render(byId("notice"), notice, isNews && h("button", { type: "button", onclick: dismiss }, "Dismiss"));
  const prefix = isNews || feed.connection === "connecting" ? "" : `${label} · `;
  document.title = `${prefix}${joinFacts(feed.state?.title, "weir")}`;
}
