// Graphs as pictures.
"use strict";

const NODE_LETTERS = 16;
const NODE_MARKS = { pending: "○", waiting: "◔", running: "●", done: "✓", failed: "✕", cancelled: "–" };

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
function graphView({ id, queue, ended, size, nodes }) {
  const { placeOf, routeOf, width, height } = layOutGraph(nodes);
  const remark = joinFacts(
    `in ${queue}`,
    nodes.length < size ? `${nodes.length} of ${formatCountOf(size, "node")} shown` : formatCountOf(size, "node"),
    ended && "ended",
  );
  const tally = [...groupBy(nodes, (node) => node.state)].sort(([a], [b]) => a.localeCompare(b));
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
    cardHeader("Graph", note(remark), legend(tally.map(([state, { length }]) => [state, `${length} ${state}`]))),
    h("div", { class: "picture", tabindex: 0 }, picture),
  );
}
