// What can be done with one stored job.
"use strict";

/** @type {Partial<Record<StoredState, string>>} */
const JOB_CANCEL_CONSEQUENCES = {
  waiting: "It will not run. Its unfinished children are cancelled too, and its undo jobs run.",
  running: "Its worker stops it. Its unfinished children are cancelled too, and its undo jobs run.",
  failed: "It is given up, and will count as cancelled.",
};

/**
 * Both buttons are always there, so that a change moves nothing under the pointer.
 * @param {number} store
 * @param {{ id: number, queue: string, state: StoredState }} job
 * @param {(result: "retried" | "cancelled") => void} onChange
 * @param {boolean} [isSettled] The job has been changed from here, so its state is no longer known.
 */
function jobControls(store, { id, queue, state }, onChange, isSettled = false) {
  const subject = `job ${id} of ${queue}`;
  /** @type {(action: string, result: "retried" | "cancelled", confirmation: string) => Promise<void>} */
  async function perform(action, result, confirmation) {
    const path = `stores/${store}/${action}`;
    if (await requestChange(path, { queue, job: id }, { confirmation, once: true })) onChange(result);
  }
  const canRetry = !isSettled && (state === "failed" || state === "cancelled");
  const consequence = JOB_CANCEL_CONSEQUENCES[state];
  const cancel = () => perform("cancel", "cancelled", `Cancelled ${subject}.`);
  return h(
    "div",
    { class: "controls" },
    actionButton("Retry", subject, () => perform("retry", "retried", `Retried ${subject}.`), !canRetry),
    cancelButton(subject, consequence ?? "", cancel, isSettled || !consequence),
  );
}

/**
 * @param {number} store
 * @param {StoredJob} job
 */
function eventForm(store, { id, queue, waits_for }) {
  const awaited = waits_for?.match(/the event '(.*?)'(?:$|[,;])/)?.[1];
  const onsubmit = submitted((fields) => {
    const confirmation = `Sent the event '${fields.name}' to job ${id}.`;
    const options = { confirmation, body: fields.value, once: true };
    return requestChange(`stores/${store}/send`, { queue, job: id, name: fields.name }, options);
  });
  return h(
    "form",
    { class: "filters", onsubmit },
    h("label", {}, "Event", h("input", { name: "name", required: true, placeholder: "name", "data-initial": awaited })),
    h(
      "label",
      { class: "wide" },
      "Value as JSON",
      h("input", { name: "value", required: true, autocapitalize: "off", "data-initial": "true" }),
    ),
    h("button", { disabled: !acceptsChanges() }, "Send"),
  );
}
