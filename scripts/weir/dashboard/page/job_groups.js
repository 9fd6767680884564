// A store's failed jobs in groups by their error, each of which can be retried whole.
"use strict";

/** Jobs that are counted before the user is asked whether to go on. */
const GROUPED_UNASKED = 20_000;
const MAX_GROUPS_SHOWN = 100;

/**
 * @typedef {JobGroup & { retried?: number, isRetrying?: boolean }} ShownGroup
 * @typedef {object} Grouping
 * @property {number} store
 * @property {string} [queue]
 * @property {ShownGroup[]} groups
 * @property {number} counted
 * @property {string} [cursor]
 * @property {boolean} isCounting
 * @property {boolean} isLong It took more than one request.
 * @property {string} [problem]
 * @property {Promise<void>} [firstPart]
 */

/**
 * A group keeps its place once it has one.
 * @param {Grouping} grouping
 */
async function countPart(grouping) {
  const { store, queue, cursor, groups } = grouping;
  try {
    /** @type {GroupPage} */
    const part = await askServer(`stores/${store}/groups`, { queue, cursor });
    const known = new Map(groups.map((group) => [group.pattern, group]));
    for (const found of part.groups.sort((a, b) => b.count - a.count)) {
      const group = known.get(found.pattern);
      if (!group) groups.push(found);
      else Object.assign(group, { count: group.count + found.count, latest: Math.max(group.latest, found.latest) });
    }
    Object.assign(grouping, { counted: grouping.counted + part.searched, cursor: part.cursor, problem: undefined });
    grouping.isLong ||= part.cursor !== undefined;
  } catch (error) {
    grouping.problem = messageOf(error);
  }
}

/**
 * @param {Grouping} grouping
 * @param {number} most
 */
async function countOn(grouping, most) {
  grouping.isCounting = true;
  while (grouping.cursor && !grouping.problem && grouping.counted < most && listing?.grouping === grouping) {
    showPage();
    await countPart(grouping);
  }
  grouping.isCounting = false;
  showPage();
}

/**
 * @param {number} store
 * @param {string} [queue]
 */
function beginGrouping(store, queue) {
  /** @type {Grouping} */
  const grouping = { store, queue, groups: [], counted: 0, isCounting: true, isLong: false };
  grouping.firstPart = countPart(grouping);
  grouping.firstPart.then(() => countOn(grouping, GROUPED_UNASKED));
  return grouping;
}

/**
 * @param {Grouping} grouping
 * @param {ShownGroup} group
 */
async function retryGroup({ store, queue, cursor: uncounted }, group) {
  const { pattern, latest, count } = group;
  const question = `Retry ${uncounted ? "at least " : ""}${formatCountOf(count, "job")}?`;
  const consequence = `All failed jobs of ${queue ?? "every queue"} whose error is like this one: ${pattern}`;
  if (!(await askUser({ question, consequence, yes: "Yes, retry them", no: "No" }))) return;
  let [retried, refused, problem] = [0, 0, ""];
  group.isRetrying = true;
  try {
    /** @type {string | undefined} */
    let cursor;
    do {
      group.retried = retried;
      showPage();
      /** @type {GroupRetry} */
      const part = await postChange(`stores/${store}/retry_group`, { queue, pattern, latest, cursor });
      [retried, refused, cursor] = [retried + part.retried, refused + part.refused, part.cursor];
    } while (cursor);
  } catch (error) {
    problem = ` Then it stopped: ${messageOf(error)}`;
  }
  Object.assign(group, { isRetrying: false, retried: problem ? undefined : retried });
  const undone = refused > 0 ? ` ${formatCount(refused)} cannot be retried, since their undo jobs have begun.` : "";
  showToast(`Retried ${formatCountOf(retried, "job")}.${undone}${problem}`);
  if (listing) loadPage(Object.assign(listing, { cursors: [undefined], counts: [] }));
  showPage();
}

/**
 * @param {Grouping} grouping
 * @param {ShownGroup} group
 */
function jobGroupView(grouping, group) {
  const { pattern, count, retried, isRetrying } = group;
  const href = linkTo("jobs", { store: grouping.store, queue: grouping.queue, state: "failed", pattern });
  const result = retried !== undefined && `${formatCount(retried)} retried${isRetrying ? " so far" : ""}`;
  return h(
    "div",
    { key: pattern, class: "job-group" },
    h("strong", {}, formatCount(count)),
    h("a", { class: "error", href }, pattern),
    h("span", { class: "result note" }, result),
    actionButton("Retry all", `with the error ${pattern}`, () => retryGroup(grouping, group), retried !== undefined),
  );
}

/** @param {Grouping} grouping */
function jobGroupsView(grouping) {
  const { groups, counted, cursor, isCounting, isLong, problem } = grouping;
  if (groups.length === 0 && !problem && !cursor) return undefined;
  const largest = new Set([...groups].sort((a, b) => b.count - a.count).slice(0, MAX_GROUPS_SHOWN));
  const remark = joinFacts(
    `${formatCountOf(counted, "failed job")}${cursor ? " so far" : ""} in ${formatCountOf(groups.length, "group")}`,
    largest.size < groups.length && `the largest ${largest.size} are shown`,
    problem,
  );
  const countRest = () => countOn(Object.assign(grouping, { problem: undefined }), Infinity);
  return h(
    "div",
    { key: "groups", class: "card" },
    cardHeader("By error", note(remark), isLong && plainButton("Count the rest", countRest, isCounting || !cursor)),
    h(
      "div",
      { class: "list groups", "data-long": isLong },
      groups.filter((group) => largest.has(group)).map((group) => jobGroupView(grouping, group)),
    ),
  );
}
