// Sets or lifts a queue's limit.
"use strict";

/**
 * What has been typed and not set, by the queue's id.
 * @type {Map<number, string>}
 */
const limitDrafts = new Map();

/** @param {Queue} queue */
function limitForm({ id, name, limit }) {
  const inForce = String(limit ?? "");
  const typed = limitDrafts.get(id) ?? inForce;
  const isDraft = typed !== inForce;

  /** @param {string} [text] */
  function setDraft(text) {
    if (text === undefined || text === inForce) limitDrafts.delete(id);
    else limitDrafts.set(id, text);
    showPage();
  }

  /** @param {string} text Empty for no limit. */
  async function setLimit(text) {
    const value = text ? String(Number(text)) : "none";
    const confirmation = text ? `The limit of ${name} is now ${value}.` : `${name} now has no limit.`;
    if (!(await requestChange(`queues/${id}/limit`, { value }, { confirmation }))) return;
    const queue = feed.state?.queues.find((each) => each.id === id);
    if (queue) queue.limit = text ? Number(text) : undefined; // or the old one would show until the next state
    setDraft();
  }

  const input = h("input", {
    type: "number",
    min: 1,
    placeholder: "none",
    "aria-label": `Limit of ${name}`,
    "aria-describedby": isDraft && `draft-${id}`,
    value: typed,
    disabled: !acceptsChanges(),
    oninput: (event) => setDraft(typedText(event)),
    onkeydown: (event) => {
      if (/** @type {KeyboardEvent} */ (event).key === "Escape") setDraft();
    },
  });
  return h(
    "form",
    { class: "limit", "data-draft": isDraft, onsubmit: submitted(() => setLimit(typed)) },
    input,
    h("button", { "aria-label": `Set the limit of ${name}`, disabled: !acceptsChanges() }, "Set"),
    actionButton("Lift", `the limit of ${name}`, () => setLimit(""), limit === undefined),
    isDraft && h("span", { id: `draft-${id}`, class: "draft" }, `not set: it is ${inForce || "none"}`),
  );
}
