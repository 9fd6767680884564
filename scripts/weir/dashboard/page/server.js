// Talks to weir.
"use strict";

/** @typedef {"live" | "busy" | "refused" | "ended"} Connection */

const POLL_INTERVAL_MS = 500;
const MISSES_UNTIL_ENDED = 2; // one can be a dropped connection

/**
 * @param {"GET" | "POST"} method
 * @param {string} path
 */
function callServer(method, path) {
  const token = new URLSearchParams(location.search).get("token") ?? "";
  return fetch(`/api/${path}`, { method, headers: { Authorization: `Bearer ${token}` }, cache: "no-store" });
}

/** @returns {Promise<{ connection: Connection, state?: State }>} */
async function fetchState() {
  try {
    const response = await callServer("GET", "state");
    if (response.ok) return { connection: "live", state: await response.json() };
    return { connection: [401, 403].includes(response.status) ? "refused" : "busy" };
  } catch {
    return { connection: "ended" };
  }
}

async function nextPollIsDue() {
  await new Promise((resolve) => setTimeout(resolve, POLL_INTERVAL_MS));
  while (document.hidden) {
    await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
  }
}

/**
 * Asks for the state, one request at a time, until the server is gone or refuses the token.
 * @param {(connection: Connection, state?: State) => void} show
 */
async function pollState(show) {
  for (let misses = 0; ; await nextPollIsDue()) {
    const { connection, state } = await fetchState();
    misses = connection === "ended" ? misses + 1 : 0;
    if (misses > 0 && misses < MISSES_UNTIL_ENDED) continue;
    show(connection, state);
    if (connection === "ended" || connection === "refused") return;
  }
}
