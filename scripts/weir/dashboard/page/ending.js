// Keeps a request open that weir answers as it exits, so that even a hidden tab gets the run's last state.
//
// A browser has only six connections to a server. So only the tab that was last in view holds that request, and it
// passes the answer on to the others.
"use strict";

const END_RETRY_MS = 300;

/** @param {(state: State) => void} onEnd */
function watchForEnd(onEnd) {
  const tabs = new BroadcastChannel(API_PATH);
  let turn = new AbortController();
  let claim = 0;

  /** @param {AbortSignal} signal */
  async function hold(signal) {
    while (!signal.aborted) {
      try {
        /** @type {State | undefined} */
        const state = await askServer("end", {}, { signal });
        if (!state) continue;
        tabs.postMessage({ state });
        onEnd(state);
      } catch {
        // The polling for the state shows what is wrong.
      }
      await sleep(acceptsChanges() ? END_RETRY_MS : POLL_INTERVAL_AFTER_END_MS);
    }
  }

  function takeOver() {
    const former = turn;
    turn = new AbortController();
    claim = Date.now() + Math.random();
    tabs.postMessage({ claim });
    hold(turn.signal);
    former.abort();
  }

  /** @param {MessageEvent<{ claim?: number, state?: State, isLeaving?: true }>} event */
  tabs.onmessage = ({ data }) => {
    if (data.state) onEnd(data.state);
    else if (data.isLeaving) takeOver();
    else if ((data.claim ?? 0) > claim) turn.abort();
  };
  addEventListener("pagehide", () => turn.signal.aborted || tabs.postMessage({ isLeaving: true }));
  document.addEventListener("visibilitychange", () => !document.hidden && turn.signal.aborted && takeOver());
  takeOver();
}
