// Throughput, tasks and memory over time, drawn by dygraphs.
"use strict";

/**
 * @typedef {object} Chart
 * @property {string} title
 * @property {{ label: string, tone: Tone, read: (sample: Sample, previous: Sample) => number }[]} series
 * @property {(value: number) => string} format
 * @property {boolean} [inBytes] Puts the grid at powers of two.
 * @property {Dygraph} [plot]
 * @property {number} [pointedRow] The row under the pointer, which the legend shows in place of the latest.
 */

/** @type {Chart[]} */
const CHARTS = [
  {
    title: "Tasks a second",
    format: formatRounded,
    series: [
      { label: "done", tone: "done", read: (sample, previous) => perSecond(previous, sample, "done") },
      { label: "failed", tone: "failed", read: (sample, previous) => perSecond(previous, sample, "failed") },
    ],
  },
  {
    title: "Backlog",
    format: formatRounded,
    series: [
      { label: "waiting", tone: "waiting", read: (sample) => sample.waiting },
      { label: "running", tone: "running", read: (sample) => sample.running },
    ],
  },
  {
    title: "Memory",
    format: formatBytes,
    inBytes: true,
    series: [
      { label: "resident", tone: "cancelled", read: (sample) => sample.resident },
      { label: "used", tone: "running", read: (sample) => sample.used },
    ],
  },
];

const MIN_CHART_SECONDS = 30;
const TICK_SECONDS = [10, 20, 30, 60, 120, 180];
const MAX_TICKS = 4;

const hasChartLibrary = typeof Dygraph !== "undefined";

// dygraphs' legend sets a style attribute, which the Content-Security-Policy forbids.
if (hasChartLibrary) Dygraph.PLUGINS = Dygraph.PLUGINS.filter((plugin) => plugin !== Dygraph.Plugins.Legend);

/** @param {string} name */
function themeColour(name) {
  return getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
}

/**
 * @param {Chart} chart
 * @param {Sample[]} history
 * @returns {number[][]} For each sample, its time from the latest and then its values.
 */
function chartRows({ series }, history) {
  const latest = history.at(-1)?.now ?? 0;
  const rows = history
    .slice(1)
    .map((sample, index) => [sample.now - latest, ...series.map(({ read }) => read(sample, history[index]))]);
  return rows.length > 0 ? rows : [[0, ...series.map(() => 0)]];
}

/** @param {number} seconds */
function timeTicks(seconds) {
  const step = TICK_SECONDS.find((step) => step * MAX_TICKS >= seconds) ?? seconds / MAX_TICKS;
  const agos = Array.from({ length: MAX_TICKS }, (_, index) => index * step);
  const clearOfCorner = agos.filter((ago) => ago < seconds * 0.93);
  return clearOfCorner.map((ago) => ({ v: -ago, label: formatAgo(ago) }));
}

/**
 * @param {Chart} chart
 * @param {number[][]} rows
 */
function plotOptions(chart, rows) {
  const seconds = Math.max(-rows[0][0], MIN_CHART_SECONDS);
  const highest = Math.max(1, ...rows.flatMap((row) => row.slice(1)));
  return {
    labels: ["time", ...chart.series.map(({ label }) => label)],
    colors: chart.series.map(({ tone }) => themeColour(tone)),
    gridLineColor: themeColour("line"),
    axisLineColor: themeColour("line"),
    gridLineWidth: 1,
    axisLabelFontSize: 11,
    strokeWidth: 1.75,
    fillGraph: true,
    fillAlpha: 0.12,
    rightGap: 14,
    dateWindow: [-seconds, 0.01], // a tick right on the edge would be left out
    valueRange: [0, highest * 1.15],
    interactionModel: {}, // no zooming, so that a finger can scroll the page
    axes: {
      x: { drawGrid: false, ticker: () => timeTicks(seconds) },
      y: {
        labelsKMG2: Boolean(chart.inBytes),
        axisLabelWidth: chart.inBytes ? 48 : 28,
        pixelsPerLabel: 28,
        axisLabelFormatter: (/** @type {number} */ value) => chart.format(value),
      },
    },
    /** @type {(event: Event, x: number, points: unknown, row: number) => void} */
    highlightCallback: (_event, _x, _points, row) => pointAt(chart, row),
    unhighlightCallback: () => pointAt(chart, undefined),
  };
}

/**
 * @param {Chart} chart
 * @param {number | undefined} row
 */
function pointAt(chart, row) {
  chart.pointedRow = row;
  render(byId("charts"), chartsView(feed.state?.history ?? []));
}

/** @param {Sample[]} history */
function chartsView(history) {
  if (!hasChartLibrary) {
    return [h("div", { class: "card" }, emptyMessage("For charts over time, install the package libjs-dygraphs."))];
  }
  return CHARTS.map((chart, index) => {
    const rows = chartRows(chart, history);
    const [, ...values] = rows[chart.pointedRow ?? -1] ?? rows[rows.length - 1];
    const readings = legend(chart.series.map(({ tone, label }, n) => [tone, `${chart.format(values[n])} ${label}`]));
    const plot = h("div", { id: `plot-${index}`, class: "plot", "data-foreign": true });
    return h("div", { class: "card" }, cardHeader(chart.title, readings), plot);
  });
}

/** @param {Sample[]} history */
function drawCharts(history) {
  render(byId("charts"), chartsView(history));
  if (!hasChartLibrary) return;
  CHARTS.forEach((chart, index) => {
    const rows = chartRows(chart, history);
    const options = plotOptions(chart, rows);
    if (chart.plot) chart.plot.updateOptions({ ...options, file: rows });
    else chart.plot = new Dygraph(byId(`plot-${index}`), rows, options);
    chart.plot.resize(); // a scroll bar that appears changes the width without a resize event
  });
}
