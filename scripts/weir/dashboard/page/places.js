// The address after "#" says what the page shows, so that each section, list and job has a link.
"use strict";

/** @typedef {{ name: string, query: Record<string, string | undefined> }} Place */

/** @returns {Place} */
function currentPlace() {
  const [, name, query] = location.hash.match(/^#([^?]*)\??(.*)/) ?? ["", "", ""];
  return { name, query: Object.fromEntries(new URLSearchParams(query)) };
}

/**
 * The parameters of a place, which are none while the page is at another.
 * @param {string} name
 */
function queryAt(name) {
  const place = currentPlace();
  return place.name === name ? place.query : {};
}

/**
 * @param {string} name
 * @param {Query} [query]
 */
function linkTo(name, query = {}) {
  return withQuery(`#${name}`, query);
}

/**
 * Changes a filter, with no new entry in the browser's history.
 * @param {string} name
 * @param {Query} changes
 */
function changeFilter(name, changes) {
  history.replaceState(null, "", linkTo(name, { ...queryAt(name), ...changes }));
  feed.refresh();
  showPage();
}

/** @param {State} state */
function navigationView({ store_only, stores, graphs }) {
  const inRun = !store_only;
  /** @type {[string, string, boolean, Query?][]} */
  const entries = [
    ["queues", "Queues", inRun],
    ["stores", inRun ? "Stored queues" : "Queues", stores.length > 0],
    ["jobs", inRun ? "Stored jobs" : "Jobs", stores.length > 0, { store: stores[0]?.id, state: "failed" }],
    ["failures", "Failures", inRun],
    ["tasks", "Tasks", inRun],
    ["graphs", "Graphs", inRun && graphs.length > 0],
    ["charts", "Charts", inRun],
    ["timeline", "Timeline", inRun],
  ];
  const current = currentPlace().name.replace(/^job$/, "jobs");
  return entries
    .filter(([, , isThere]) => isThere)
    .map(([name, label, , query]) =>
      h("a", { key: name, href: linkTo(name, query), "aria-current": name === current && "location" }, label),
    );
}

/** Brings the section of the current place into view, and has the keyboard go on from there. */
function goToSection() {
  const { name } = currentPlace();
  const section = document.querySelector(`main section#${CSS.escape(name || "figures")}`);
  if (!(section instanceof HTMLElement)) return;
  if (section.id === "jobs" || section.id === "job" || !name) scrollTo(0, 0);
  else section.scrollIntoView();
  if (name && !section.contains(document.activeElement)) section.focus({ preventScroll: true });
}
