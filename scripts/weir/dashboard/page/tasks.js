// The unfinished tasks, and what each is doing.
"use strict";

const MAIN_ID = 1;
const TASKS_LISTED_BY_SERVER = 100;

const ENDS_THE_RUN = "Unless the script catches that, its caller fails, and if that is main the run ends.";

/** @type {Record<NonNullable<Task["part_of"]>, string>} */
const CANCEL_WARNINGS = {
  map: `It belongs to a map, which will raise an error once its other tasks have ended. ${ENDS_THE_RUN}`,
  each: `It belongs to an each, which will raise an error once its other tasks have ended. ${ENDS_THE_RUN}`,
  graph: `It belongs to a graph: the nodes that need it are cancelled, and the graph will raise an error. ${ENDS_THE_RUN}`,
  all: `It belongs to a weir.all, which will raise an error. ${ENDS_THE_RUN}`,
  race: `It belongs to a weir.race, which will raise an error. ${ENDS_THE_RUN}`,
  work: "It runs a stored job, which will end as cancelled.",
};

/** @param {Task} task */
function taskLabel({ name, argument }) {
  return argument === undefined ? name : `${name} (${argument})`;
}

/**
 * @param {Task} task
 * @param {number} now
 */
function taskView(task, now) {
  const label = taskLabel(task);
  const facts = joinFacts(
    task.queue,
    task.attempts > 1 && `attempt ${task.attempts}`,
    formatDuration(now - task.since),
  );
  const warning = task.part_of ? CANCEL_WARNINGS[task.part_of] : "Whatever awaits it gets an error.";
  const consequence = `It stops at its next wait and is not retried. Its cleanups run. ${warning}`;
  const cancel = () => requestChange(`tasks/${task.id}/cancel`, {}, { confirmation: `Cancelled task ${label}.` });
  return h(
    "div",
    { key: task.id, class: "task", "data-tone": task.state },
    h("span", { class: "dot", role: "img", "aria-label": task.state, title: task.state }),
    h("span", { class: "line" }, h("span", { class: "name" }, label), note(facts)),
    h("span", { class: "doing" }, task.doing),
    task.id !== MAIN_ID && cancelButton(`task ${label}`, consequence, cancel),
  );
}

/** @param {State} state */
function tasksView({ tasks, found, now, queues }) {
  const { text = "", queue, state } = queryAt("tasks");
  const shown = found?.tasks ?? tasks;
  const remark = joinFacts(
    shown.length === TASKS_LISTED_BY_SERVER ? `the first ${shown.length}` : formatCount(shown.length),
    "longest-running first",
    found?.is_cut_short && "there are too many to search them all",
  );
  const queueName = queue && (queues.find(({ id }) => String(id) === queue)?.name ?? "a queue that has gone");
  const widen = h("a", { href: linkTo("tasks", { text }) }, "Show all");
  return [
    cardHeader(
      "Tasks",
      note(remark),
      filterBox("Filter the tasks", text, (typed) => changeFilter("tasks", { text: typed })),
    ),
    Boolean(queue || state) && h("p", { class: "narrowed" }, `Only: ${joinFacts(state, queueName)} `, widen),
    shown.length === 0 && emptyMessage(found ? "No such task is unfinished." : "No task is unfinished."),
    h(
      "div",
      { class: "list" },
      shown.map((task) => taskView(task, now)),
    ),
  ];
}
