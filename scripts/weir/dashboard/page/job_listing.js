// Reads a page of stored jobs. It is read once and then stands still, so that no row slides under the pointer.
"use strict";

const JOBS_IN_PAGE = 50;

/**
 * @typedef {object} Listing
 * @property {string} key Of the run and the address that it is for.
 * @property {number} store
 * @property {Query} query
 * @property {(string | undefined)[]} cursors Where each page begins, up to the one that is shown.
 * @property {number[]} counts How many jobs each earlier page had.
 * @property {(JobRow & { result?: "retried" | "cancelled" })[]} rows
 * @property {string} [next] Where the next page begins.
 * @property {number} searched
 * @property {AbortController} [loading]
 * @property {string} [problem]
 * @property {Grouping} [grouping]
 */

/** @type {Listing | undefined} */
let listing;

function forgetListing() {
  listing?.loading?.abort();
  listing = undefined;
}

/**
 * A page that is just full has a cursor, whether or not a job follows.
 * @param {Listing} list
 * @param {AbortSignal} signal
 */
async function mayHaveMore({ store, query, next }, signal) {
  /** @type {JobPage} */
  const page = await askServer(`stores/${store}/jobs`, { ...query, cursor: next, most: 1 }, { signal });
  return page.jobs.length > 0 || page.cursor !== undefined;
}

/**
 * weir searches for a moment at a time, so a page may take many requests.
 * @param {Listing} list
 */
async function loadPage(list) {
  list.loading?.abort();
  const loading = new AbortController();
  Object.assign(list, { loading, rows: [], searched: 0, next: list.cursors.at(-1), problem: undefined });
  try {
    await list.grouping?.firstPart; // the groups stand above the rows, and would push them down
    do {
      const query = { ...list.query, cursor: list.next, most: JOBS_IN_PAGE - list.rows.length };
      /** @type {JobPage} */
      const page = await askServer(`stores/${list.store}/jobs`, query, { signal: loading.signal });
      if (loading.signal.aborted) return;
      list.rows.push(...page.jobs);
      list.searched += page.searched;
      list.next = page.cursor;
      showPage();
    } while (list.next && list.rows.length < JOBS_IN_PAGE);
    if (list.next && !(await mayHaveMore(list, loading.signal))) list.next = undefined;
  } catch (error) {
    if (loading.signal.aborted) return;
    list.problem = messageOf(error);
  }
  list.loading = undefined;
  showPage();
}

/**
 * @param {Listing} list
 * @param {1 | -1} step
 */
function turnPage(list, step) {
  if (step > 0) {
    list.cursors.push(list.next);
    list.counts.push(list.rows.length);
  } else {
    list.cursors.pop();
    list.counts.pop();
  }
  loadPage(list);
  showPage();
}

/**
 * The listing for the current address, which is begun if it is new.
 * @param {State} state
 * @param {Store} store
 */
function currentListing({ run }, store) {
  const key = `${run} ${location.hash}`;
  if (listing?.key === key) return listing;
  forgetListing();
  const { queue, state, text, field, pattern } = queryAt("jobs");
  const query = { queue, state, text, field, pattern };
  listing = { key, store: store.id, query, cursors: [undefined], counts: [], rows: [], searched: 0 };
  if (state === "failed" && !text && !pattern) listing.grouping = beginGrouping(store.id, queue);
  loadPage(listing);
  return listing;
}
