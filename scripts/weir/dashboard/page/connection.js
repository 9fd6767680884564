// Keeps the state up to date, and knows how far it can be trusted.
"use strict";

/** @typedef {"connecting" | "live" | "busy" | "silent" | "reconnecting" | "refused" | "ended"} Connection */

const POLL_INTERVAL_MS = 500;
const POLL_INTERVAL_AFTER_END_MS = 1500;
const SILENT_AFTER_MS = 3000;
const GIVE_UP_AFTER_MS = 30_000; // and ask again, since the connection may be dead

const feed = {
  /** @type {Connection} */
  connection: "connecting",
  /** @type {State | undefined} */
  state: undefined,
  /** When the state came, in Unix time. */
  heardAt: 0,
  /** @type {number | undefined} When another run was first seen at this address. */
  restartedAt: undefined,
  /** Asks for the state at once. */
  refresh: () => {},
};

function acceptsChanges() {
  return feed.connection === "live" || feed.connection === "busy";
}

/** @param {State} state */
function takeState(state) {
  const former = feed.state;
  const isSameRun = former?.run === state.run;
  if (isSameRun && former.exit_status !== undefined) return; // it was on its way when the run ended
  const hasEnded = state.exit_status !== undefined;
  if (isSameRun && hasEnded && state.stores.length === 0) state.stores = former.stores; // the script has closed them
  feed.heardAt = Date.now() / 1000;
  if (former && !isSameRun) feed.restartedAt = feed.heardAt;
  feed.state = state;
  feed.connection = hasEnded ? "ended" : "live";
}

/** @param {Connection} trouble */
function noteTrouble(trouble) {
  if (feed.state?.exit_status === undefined || trouble === "refused") feed.connection = trouble;
}

/** @param {Query} query */
async function fetchState(query) {
  try {
    const response = await callServer("state", query, { signal: AbortSignal.timeout(GIVE_UP_AFTER_MS) });
    if (response.ok) takeState(await response.json());
    else if ([401, 403].includes(response.status)) noteTrouble("refused");
    else if (response.status === 504) noteTrouble("silent");
    else noteTrouble(response.status === 502 || response.status === 404 ? "reconnecting" : "busy");
  } catch (error) {
    noteTrouble(error instanceof DOMException && error.name === "TimeoutError" ? "silent" : "reconnecting");
  }
}

/**
 * Asks for the state, one request at a time, for as long as the page is open. It goes on after the run's end, since
 * another may take its place.
 * @param {() => Query} currentQuery
 * @param {() => void} show
 */
async function pollState(currentQuery, show) {
  for (;;) {
    const isWanted = new Promise((resolve) => (feed.refresh = () => resolve(true)));
    const silence = setTimeout(() => {
      noteTrouble("silent");
      show();
    }, SILENT_AFTER_MS);
    await fetchState(currentQuery());
    clearTimeout(silence);
    show();
    const hasStopped = feed.connection === "ended" || feed.connection === "refused";
    await Promise.race([isWanted, sleep(hasStopped ? POLL_INTERVAL_AFTER_END_MS : POLL_INTERVAL_MS)]);
    while (document.hidden) {
      await new Promise((resolve) => document.addEventListener("visibilitychange", resolve, { once: true }));
    }
  }
}
