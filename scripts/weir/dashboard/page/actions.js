// Asks weir for a change. The next state shows the effect, so only a refusal needs words.
"use strict";

const TOAST_MS = 6000;
let toastTimer = 0;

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
 * @param {Record<string, string>} [parameters]
 * @returns {Promise<boolean>} Whether weir accepted it.
 */
async function requestChange(path, parameters = {}) {
  // Not URLSearchParams: its "+" for a space is a convention of forms only.
  const pairs = Object.entries(parameters).map(([name, value]) => `${name}=${encodeURIComponent(value)}`);
  try {
    const response = await callServer("POST", pairs.length > 0 ? `${path}?${pairs.join("&")}` : path);
    if (!response.ok) showToast((await response.text()).trim() || response.statusText);
    return response.ok;
  } catch {
    showToast("weir did not answer.");
    return false;
  }
}

/**
 * @param {string} subject
 * @param {string} consequence
 * @param {() => unknown} cancel Called once the user has confirmed.
 */
function cancelButton(subject, consequence, cancel) {
  return actionButton("Cancel", subject, () => {
    const dialog = /** @type {HTMLDialogElement} */ (byId("confirmation"));
    byId("question").textContent = `Cancel ${subject}?`;
    byId("consequence").textContent = consequence;
    dialog.returnValue = "no"; // Escape leaves it as it was
    dialog.onclose = () => dialog.returnValue === "yes" && cancel();
    dialog.showModal();
  });
}
