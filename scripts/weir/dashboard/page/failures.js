// The run's failures, in groups that open to a traceback and the latest examples.
"use strict";

/**
 * Those that are open stay listed after newer ones have pushed them out of the state.
 * @type {Map<string, FailureGroup>}
 */
const openFailures = new Map();

/** @param {FailureGroup["examples"][number]} example */
function failureExample({ id, name, time, attempts, error }) {
  const facts = joinFacts(attempts > 1 && `${attempts} attempts`, formatTimeOfDay(time));
  return h("li", { key: id }, h("strong", {}, name), note(facts), h("span", { class: "error" }, error));
}

/**
 * @param {FailureGroup} group
 * @param {string} key
 */
function failureGroupView(group, key) {
  const { kind, count, queue, examples, error, pattern, traceback } = group;
  /** @param {Event} event */
  function ontoggle(event) {
    if (/** @type {HTMLDetailsElement} */ (event.target).open) openFailures.set(key, group);
    else openFailures.delete(key);
    showPage();
  }
  const [latest] = examples;
  const name = kind === "cleanup" ? `a cleanup or listener of ${latest.name}` : latest.name;
  const facts = joinFacts(queue, latest.attempts > 1 && `${latest.attempts} attempts`, formatTimeOfDay(latest.time));
  const tally =
    kind === "skipped" ? badge("skipped", `${formatCount(count)} skipped`) : badge("failed", `${formatCount(count)} ×`);
  const isAlike =
    examples.every((example) => example.error === latest.error) && error.startsWith(latest.error.slice(0, -3));
  const listed = count > examples.length ? `The latest ${examples.length} of ${formatCount(count)}` : "Latest first";
  const isListed = count > 1 && openFailures.has(key);
  return h(
    "details",
    { key, class: "failure", "data-kind": kind, ontoggle },
    h(
      "summary",
      {},
      h("span", { class: "line" }, tally, h("span", { class: "name" }, name), note(facts)),
      h("span", { class: "error" }, isAlike ? error : pattern),
    ),
    kind !== "skipped" && h("pre", { class: "traceback", tabindex: 0 }, traceback ?? "There is no traceback."),
    isListed && [note(listed), h("ul", { class: "entries" }, examples.map(failureExample))],
  );
}

/** @param {State} state */
function failuresView({ run, failures, totals }) {
  const { queue } = queryAt("failures");
  const groups = new Map(failures.map((group) => [`${run} ${group.id}`, group]));
  for (const [key, group] of openFailures) {
    if (groups.has(key)) openFailures.set(key, groups.get(key) ?? group);
    else if (key.startsWith(run)) groups.set(key, group);
  }
  const shown = [...groups]
    .filter(([, group]) => queue === undefined || group.queue === queue)
    .sort(([, a], [, b]) => Number(a.kind === "skipped") - Number(b.kind === "skipped") || b.id - a.id);
  const counted = totals.filter(({ name }) => queue === undefined || name === queue);
  const [all, skipped] = [sumOf(counted, "failed"), sumOf(counted, "skipped")];
  const grouped = shown.reduce((sum, [, { kind, count }]) => sum + (kind === "cleanup" ? 0 : count), 0);
  const remark = joinFacts(
    all > 0 && `${formatCount(all - skipped)} failed`,
    skipped > 0 && `${formatCount(skipped)} skipped`,
    all > grouped && `${formatCount(all - grouped)} of them came too fast or too long ago to be listed`,
  );
  const widen = h("a", { href: linkTo("failures") }, "Show all");
  return [
    cardHeader("Failures", note(remark)),
    queue !== undefined && h("p", { class: "narrowed" }, `Only: ${queue} `, widen),
    shown.length === 0 && all === 0 && emptyMessage("Nothing has failed."),
    h(
      "div",
      { class: "list" },
      shown.map(([key, group]) => failureGroupView(group, key)),
    ),
  ];
}
