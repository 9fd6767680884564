// The unfinished tasks, and what each is doing.
"use strict";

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
  const consequence = "It stops at its next wait and is not retried. Its cleanups run.";
  return h(
    "div",
    { key: task.id, class: "task", "data-tone": task.state },
    h("span", { class: "dot", role: "img", "aria-label": task.state, title: task.state }),
    h("span", { class: "line" }, h("span", { class: "name", title: label }, label), note(facts)),
    h("span", { class: "doing", title: task.doing }, task.doing),
    cancelButton(`task ${label}`, consequence, () => requestChange(`tasks/${task.id}/cancel`)),
  );
}

/** @param {State} state */
function tasksView({ tasks, now }) {
  const rows = tasks.map((task) => taskView(task, now));
  return [
    cardHeader("Tasks", rows.length > 0 && note(`${rows.length} shown, running first`)),
    rows.length > 0 ? h("div", { class: "list" }, rows) : emptyMessage("No task is unfinished."),
  ];
}
