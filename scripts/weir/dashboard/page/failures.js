// The latest failures, each of which opens to its traceback.
"use strict";

/**
 * Those that are open stay listed after newer ones have pushed them out of the state.
 * @type {Map<string, Failure>}
 */
const openFailures = new Map();

/** @param {Failure} failure */
function failureKey({ id, error }) {
  return `${id} ${error}`; // a task can fail, and then its cleanup
}

/**
 * @param {{ name: string, error?: string, traceback?: string }} failure
 * @param {string} facts
 */
function failureContent({ name, error = "", traceback }, facts) {
  const line = h("span", { class: "line" }, h("span", { class: "name" }, name), note(facts));
  return [
    h("summary", {}, line, h("span", { class: "error" }, error)),
    h("pre", { class: "traceback", tabindex: 0 }, traceback ?? "There is no traceback."),
  ];
}

/** @param {Failure} failure */
function failureView(failure) {
  const key = failureKey(failure);
  /** @param {Event} event */
  function ontoggle(event) {
    if (/** @type {HTMLDetailsElement} */ (event.target).open) openFailures.set(key, failure);
    else openFailures.delete(key);
  }
  const attempts = failure.attempts > 1 && `${failure.attempts} attempts`;
  const facts = joinFacts(failure.queue, attempts, formatTimeOfDay(failure.time));
  return h("details", { key, class: "failure", ontoggle }, failureContent(failure, facts));
}

/** @param {State} state */
function failuresView({ failures }) {
  const listed = new Set(failures.map(failureKey));
  const pushedOut = [...openFailures.values()].filter((failure) => !listed.has(failureKey(failure)));
  const shown = [...failures, ...pushedOut.sort((a, b) => b.time - a.time)];
  return [
    cardHeader("Failures", shown.length > 0 && note("latest first")),
    shown.length > 0 ? h("div", { class: "list" }, shown.map(failureView)) : emptyMessage("Nothing has failed."),
  ];
}
