// Graphs as pictures.
"use strict";

const NODE_LETTERS = 16;
const NODE_MARKS = { pending: "○", waiting: "◔", running: "●", done: "✓", failed: "✕", skipped: "»", cancelled: "–" };
const FAILURES_NAMED = 5;

/** The failed nodes that have been scrolled to, so that the user can scroll away again. */
const revealedFailures = new WeakSet();

/**
 * @param {Point[]} route
 * @param {GraphNode["state"]} state Of the node that it leads to.
 */
function edgeView([start, ...stops], state) {
  const curves = stops.map(({ x, y }, index) => {
    const fromY = (stops[index - 1] ?? start).y;
    const middle = x - COLUMN_GAP / 2;
    return `H${x - COLUMN_GAP}C${middle} ${fromY} ${middle} ${y} ${x} ${y}`;
  });
  return h("path", { class: "edge", "data-tone": state, d: `M${start.x + NODE_WIDTH} ${start.y}${curves.join("")}` });
}

/**
 * @param {GraphNode} node
 * @param {Point} place
 */
function graphNodeView({ name, state }, { x, y }) {
  const letters = [...name];
  const label = letters.length > NODE_LETTERS ? `${letters.slice(0, NODE_LETTERS - 1).join("")}…` : name;
  return h(
    "g",
    { key: name, class: "node", "data-tone": state, transform: `translate(${x} ${y})` },
    h("title", {}, `${name}: ${state}`),
    h("rect", { width: NODE_WIDTH, y: -NODE_HEIGHT / 2, height: NODE_HEIGHT, rx: 7 }),
    h("text", { class: "mark", x: 15 }, NODE_MARKS[state]),
    h("text", { x: 27 }, label),
  );
}

/** @param {Graph} graph */
function graphView({ id, queue, ended, size, counts, nodes }) {
  const { placeOf, routeOf, width, height } = layOutGraph(nodes);
  const remark = joinFacts(
    `in ${queue}`,
    nodes.length < size ? `${nodes.length} of ${formatCountOf(size, "node")} shown` : formatCountOf(size, "node"),
    ended && "ended",
  );
  const states = /** @type {GraphNode["state"][]} */ (Object.keys(NODE_MARKS));
  const tally = states.filter((state) => counts[state]);
  const failed = nodes.filter(({ state }) => state === "failed").slice(0, FAILURES_NAMED);
  const unnamed = (counts.failed ?? 0) - failed.length;
  const failures = `Failed: ${failed.map(({ name }) => name).join(", ")}${unnamed > 0 ? ` and ${formatCount(unnamed)} more` : ""}`;
  const picture = h(
    "svg",
    { width, height, role: "img", "aria-label": `Graph ${remark}` },
    h(
      "g",
      {},
      nodes.flatMap(({ name, needs, state }) => needs.map((need) => edgeView(routeOf(need, name), state))),
    ),
    h(
      "g",
      {},
      nodes.map((node) => graphNodeView(node, placeOf(node.name))),
    ),
  );
  return h(
    "div",
    { key: id, class: "card" },
    cardHeader(
      "Graph",
      note(remark),
      legend(tally.map((state) => [state, `${formatCount(counts[state] ?? 0)} ${state}`])),
    ),
    failed.length > 0 && h("p", { class: "narrowed" }, h("a", { href: linkTo("failures", { queue }) }, failures)),
    h("div", { class: "picture", tabindex: 0 }, picture),
  );
}

/** Scrolls each picture, but not the page, to its first failed node. Call it once they are drawn. */
function revealGraphFailures() {
  for (const picture of byId("graphs").querySelectorAll(".picture")) {
    const node = picture.querySelector('.node[data-tone="failed"]');
    if (!node || revealedFailures.has(node)) continue;
    revealedFailures.add(node);
    const [frame, box] = [picture.getBoundingClientRect(), node.getBoundingClientRect()];
    picture.scrollBy(
      box.x - frame.x - (frame.width - box.width) / 2,
      box.y - frame.y - (frame.height - box.height) / 2,
    );
  }
}
