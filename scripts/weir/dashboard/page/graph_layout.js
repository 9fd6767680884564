// Where a graph's nodes and edges go. Each node stands in a column to the right of all that it needs, and an edge
// that skips a column gets a passage through it, so that it never runs behind a node.
"use strict";

/**
 * @typedef {Graph["nodes"][number]} GraphNode
 * @typedef {{ x: number, y: number }} Point The middle of the left side of a node or passage.
 * @typedef {{ name: string, needs: string[], height: number }} Slot A node, or a passage for the edges from one.
 */

const NODE_WIDTH = 148;
const NODE_HEIGHT = 30;
const COLUMN_GAP = 52;
const ROW_GAP = 10;
const MAX_START_DEPTH = 160; // columns are centred, but begin in view even if the graph is tall

/** @param {GraphNode[]} nodes */
function depthFinder(nodes) {
  const needsByName = new Map(nodes.map((node) => [node.name, node.needs]));
  /** @type {Map<string, number>} */
  const depths = new Map();
  /** @type {(name: string) => number} */
  const depthOf = (name) => {
    const depth = depths.get(name) ?? Math.max(-1, ...(needsByName.get(name) ?? []).map(depthOf)) + 1;
    depths.set(name, depth);
    return depth;
  };
  return depthOf;
}

/**
 * @param {GraphNode[]} nodes
 * @param {(name: string) => number} depthOf
 * @returns {Slot[][]}
 */
function graphColumns(nodes, depthOf) {
  const depth = Math.max(0, ...nodes.map(({ name }) => depthOf(name)));
  /** @type {Map<string, Slot>[]} */
  const columns = Array.from({ length: depth + 1 }, () => new Map());
  const byName = new Intl.Collator("en", { numeric: true });
  for (const { name, needs } of [...nodes].sort((a, b) => byName.compare(a.name, b.name))) {
    columns[depthOf(name)].set(name, { name, needs, height: NODE_HEIGHT });
    for (const need of needs) {
      const skipped = columns.slice(depthOf(need) + 1, depthOf(name));
      for (const column of skipped) column.set(need, { name: need, needs: [need], height: 0 });
    }
  }
  return columns.map((column) => [...column.values()]);
}

/** @param {Slot[]} column */
function columnHeight(column) {
  return column.reduce((height, slot) => height + slot.height + ROW_GAP, 0);
}

/** @param {GraphNode[]} nodes */
function layOutGraph(nodes) {
  const depthOf = depthFinder(nodes);
  const columns = graphColumns(nodes, depthOf);
  const height = Math.max(...columns.map(columnHeight));
  const levels = columns.map(() => /** @type {Map<string, number>} */ (new Map()));
  /** @type {(name: string, depth?: number) => Point} */
  const placeOf = (name, depth = depthOf(name)) => ({
    x: depth * (NODE_WIDTH + COLUMN_GAP),
    y: levels[depth].get(name) ?? 0,
  });

  columns.forEach((column, depth) => {
    /** @param {Slot} slot */
    const levelOfNeeds = ({ needs }) => needs.reduce((sum, need) => sum + placeOf(need, depth - 1).y / needs.length, 0);
    column.sort((a, b) => levelOfNeeds(a) - levelOfNeeds(b)); // so that few edges cross
    let top = Math.min((height - columnHeight(column)) / 2, MAX_START_DEPTH);
    for (const slot of column) {
      levels[depth].set(slot.name, top + (slot.height + ROW_GAP) / 2);
      top += slot.height + ROW_GAP;
    }
  });

  /** @type {(need: string, name: string) => Point[]} */
  const routeOf = (need, name) => [
    ...Array.from({ length: depthOf(name) - depthOf(need) }, (_, step) => placeOf(need, depthOf(need) + step)),
    placeOf(name),
  ];
  return { placeOf, routeOf, width: columns.length * (NODE_WIDTH + COLUMN_GAP) - COLUMN_GAP, height };
}
