// Recent attempts as bars: a band for each queue, and in it a lane for each task that ran at once.
"use strict";

/** @typedef {Omit<Span, "outcome"> & { outcome: Tone }} Bar */

/** In seconds. The timeline shows the first that the spans at hand can fill. */
const TIMELINE_WINDOWS = [20, 16, 12, 8, 4, 2];
const SPANS_KEPT_BY_SERVER = 600;
const TIMELINE_TICKS = [0, 0.25, 0.5, 0.75, 1];
const ROUNDING_SECONDS = 0.001;
const BAND_HEIGHT = 72;
const LANE_HEIGHT = { least: 2, labelled: 14, most: 18 };

/**
 * By `barKey`. Without it, bars would change lanes whenever an earlier one left the picture.
 * @type {Map<string, number>}
 */
let previousLanes = new Map();
let previousWindow = Infinity;

/** @param {Bar} bar */
function barKey({ id, from }) {
  return `${id} ${from.toFixed(2)}`;
}

/** @param {State} state */
function timelineWindow({ spans, now }) {
  const covered = spans.length < SPANS_KEPT_BY_SERVER ? Infinity : now - Math.min(...spans.map((span) => span.to));
  /** @param {number} seconds It needs a margin to grow, or a steady load would make it flap. */
  const isFilled = (seconds) => covered >= seconds * (seconds > previousWindow ? 1.25 : 1);
  return TIMELINE_WINDOWS.find(isFilled) ?? Math.min(...TIMELINE_WINDOWS);
}

/**
 * @param {State} state
 * @param {number} start
 * @returns {Bar[]} In the order of their starts.
 */
function barsSince({ spans, tasks, now }, start) {
  /** @type {Bar[]} */
  const running = tasks
    .filter((task) => task.state === "running")
    .map((task) => ({
      id: task.id,
      name: task.name,
      queue: task.queue,
      from: task.since,
      to: now,
      outcome: "running",
    }));
  return [...spans.filter((span) => span.to >= start), ...running].sort((a, b) => a.from - b.from);
}

/**
 * @param {Bar[]} bars
 * @returns {number[]} The lane of each.
 */
function assignLanes(bars) {
  /** @type {number[]} */
  const busyUntil = [];
  const lanes = bars.map((bar) => {
    /** @param {number} lane */
    const isFree = (lane) => (busyUntil[lane] ?? -Infinity) <= bar.from + ROUNDING_SECONDS;
    let lane = previousLanes.get(barKey(bar)) ?? 0;
    if (!isFree(lane)) lane = 0;
    while (!isFree(lane)) lane++;
    busyUntil[lane] = bar.to;
    return lane;
  });
  const inUse = [...new Set(lanes)].sort((a, b) => a - b); // those that have emptied close up
  return lanes.map((lane) => inUse.indexOf(lane));
}

/**
 * @param {Bar} bar
 * @param {{ start: number, seconds: number, y: number, laneHeight: number }} place
 */
function barView(bar, { start, seconds, y, laneHeight }) {
  const from = Math.max(bar.from, start);
  const share = Math.max((bar.to - from) / seconds - 0.001, 0.0015); // a gap after each, and none too thin to see
  const height = laneHeight - (laneHeight > 6 ? 2 : 0.5);
  const box = { x: formatPercent((from - start) / seconds), y, width: formatPercent(share), height };
  return h(
    "svg", // which clips the label
    { key: barKey(bar), class: "bar", "data-tone": bar.outcome, ...box },
    h("title", {}, joinFacts(bar.name, bar.outcome, formatDuration(bar.to - bar.from))),
    h("rect", { width: "100%", height: "100%", rx: 2 }),
    laneHeight >= LANE_HEIGHT.labelled && share > 0.06 && h("text", { x: 5, y: "50%" }, bar.name),
  );
}

/**
 * @param {string} queue
 * @param {Bar[]} bars
 * @param {number[]} lanes
 * @param {{ start: number, seconds: number }} period
 */
function bandView(queue, bars, lanes, period) {
  const laneCount = Math.max(...lanes) + 1;
  const laneHeight = Math.max(LANE_HEIGHT.least, Math.min(Math.floor(BAND_HEIGHT / laneCount), LANE_HEIGHT.most));
  return h(
    "div",
    { key: queue, class: "band", "data-spawned": queue === NO_QUEUE },
    h("span", { class: "name", title: queue }, queue),
    h(
      "svg",
      {
        height: laneCount * laneHeight,
        role: "img",
        "aria-label": `${formatCountOf(bars.length, "attempt")} in ${queue}`,
      },
      bars.map((bar, index) => barView(bar, { ...period, y: lanes[index] * laneHeight, laneHeight })),
    ),
  );
}

/** @param {State} state */
function timelineView(state) {
  const seconds = timelineWindow(state);
  const start = state.now - seconds;
  const barsByQueue = groupBy(barsSince(state, start), (bar) => bar.queue ?? NO_QUEUE);
  const bands = [...barsByQueue]
    .sort(([a], [b]) => Number(a === NO_QUEUE) - Number(b === NO_QUEUE) || a.localeCompare(b))
    .map(([queue, bars]) => ({ queue, bars, lanes: assignLanes(bars) }));
  previousWindow = seconds;
  previousLanes = new Map(bands.flatMap(({ bars, lanes }) => bars.map((bar, index) => [barKey(bar), lanes[index]])));

  const tones = /** @type {const} */ (["running", "done", "retry", "failed", "cancelled"]);
  const ticks = TIMELINE_TICKS.map((share) => h("span", {}, formatAgo(seconds * (1 - share))));
  return [
    cardHeader(
      "Timeline",
      state.sampled && note("a sample of the attempts"),
      legend(tones.map((tone) => [tone, tone])),
    ),
    h(
      "div",
      { class: "bands" },
      bands.map(({ queue, bars, lanes }) => bandView(queue, bars, lanes, { start, seconds })),
    ),
    bands.length > 0 ? h("div", { class: "axis" }, ticks) : emptyMessage(`Nothing ran in the last ${seconds} seconds.`),
  ];
}
