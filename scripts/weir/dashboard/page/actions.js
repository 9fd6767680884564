// Asks weir for a change, and tells the user what came of it.
"use strict";

const TOAST_MS = 6000;

/** So that the second half of a double click does nothing, even if the button is ready again by then. */
const REPEAT_GUARD_MS = 1000;

let toastTimer = 0;

/** @type {Set<string>} */
const recentChanges = new Set();

/** @param {string} message */
function showToast(message) {
  const toast = byId("toast");
  toast.textContent = message;
  toast.hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (toast.hidden = true), TOAST_MS);
}

/**
 * @param {string} path
 * @param {Query} query
 * @param {string} [body]
 */
function postChange(path, query, body) {
  return askServer(path, { ...query, run: feed.state?.run }, { method: "POST", body });
}

/**
 * @param {string} path
 * @param {Query} [query]
 * @param {{ confirmation?: string, body?: string, once?: boolean }} [options] With `once`, a quick repeat is ignored.
 * @returns {Promise<boolean>} Whether weir made the change.
 */
async function requestChange(path, query = {}, { confirmation, body, once } = {}) {
  const change = `${withQuery(path, query)} ${body}`;
  if (once && recentChanges.has(change)) return false;
  recentChanges.add(change);
  try {
    await postChange(path, query, body);
    if (confirmation) showToast(confirmation);
    feed.refresh();
    return true;
  } catch (error) {
    showToast(messageOf(error));
    return false;
  } finally {
    setTimeout(() => recentChanges.delete(change), REPEAT_GUARD_MS);
  }
}

/**
 * Gives false too if another run has begun meanwhile, whose ids mean other things.
 * @param {{ question: string, consequence: string, yes: string, no: string }} words
 * @returns {Promise<boolean>}
 */
function askUser(words) {
  const dialog = /** @type {HTMLDialogElement} */ (byId("confirmation"));
  const run = feed.state?.run;
  for (const [id, text] of Object.entries(words)) byId(id).textContent = text;
  dialog.returnValue = "no"; // Escape leaves it as it was
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => resolve(dialog.returnValue === "yes" && feed.state?.run === run);
  });
}

/**
 * @param {string} subject
 * @param {string} consequence
 * @param {() => unknown} cancel Called once the user has confirmed.
 * @param {boolean} [isOff]
 */
function cancelButton(subject, consequence, cancel, isOff) {
  const words = { question: `Cancel ${subject}?`, consequence, yes: "Yes, cancel it", no: "No, keep it" };
  return actionButton("Cancel", subject, async () => (await askUser(words)) && cancel(), isOff);
}
