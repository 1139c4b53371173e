import { classes, html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { arrowKeys } from "../lib/keys.js";
import { taskStatuses } from "../lib/labels.js";
import { canWrite } from "../lib/session.js";
import {
  AddButton,
  Button,
  Card,
  Field,
  Page,
  act,
  showEdit,
  showForm,
  toastError,
} from "../ui/index.js";
import { nameOf } from "../ui/memory.js";
import { StatusBadge, WorkFilters, WorkList } from "../ui/work.js";

/** One task a line. A line that is indented further than the task above is a step of it. */
function planIn(text) {
  const tasks = [];
  let taskIndent = Infinity;
  for (const line of text.split("\n").filter((line) => line.trim())) {
    const indent = line.search(/\S/);
    if (indent > taskIndent) {
      tasks.at(-1).children.push(line.trim());
    } else {
      tasks.push({ title: line.trim(), children: [] });
      taskIndent = indent;
    }
  }
  return tasks;
}

function add(feature) {
  const done = ({ created }) => tn("{count} task added", "{count} tasks added", created);
  showForm({
    title: t("Add tasks"),
    submit: t("Save"),
    wide: true,
    body: html`
      <${Field}
        label=${t("Feature")}
        name="feature"
        defaultValue=${feature}
        autocomplete="off"
        required
      />
      <${Field}
        label=${t("Tasks")}
        name="plan"
        rows="6"
        hint=${t("One on each line. Indent a line to make it a step of the one above.")}
        required
      />
    `,
    run: (values) =>
      act(
        "task",
        { action: "batch_create", feature_id: values.feature, tasks: planIn(values.plan) },
        { done },
      ),
  });
}

const update = (task, changes, seen) =>
  act(
    "task",
    { action: "update", task_id: task.task_id, ...changes, seen },
    { done: (saved) => t("Saved “{name}”", { name: nameOf(saved) }) },
  );

function edit(task) {
  showEdit({
    title: t("Edit the task"),
    body: html`
      <${Field}
        label=${t("Title")}
        name="title"
        defaultValue=${task.title}
        autocomplete="off"
        required
      />
      <${Field}
        label=${t("Status")}
        name="status"
        options=${taskStatuses()}
        defaultValue=${task.status}
      />
    `,
    seen: { title: task.title, status: task.status },
    save: (changes, seen) => update(task, changes, seen),
  });
}

function remove({ task_id, title }) {
  const done = ({ count }) => tn("{count} task deleted", "{count} tasks deleted", count);
  showForm({
    title: t("Delete this task?"),
    body: t("“{title}” is erased for good, with any steps under it.", { title }),
    submit: t("Delete"),
    danger: true,
    run: () => act("task", { action: "delete", task_id }, { done }),
  });
}

function archive(feature) {
  const done = ({ count }) => tn("{count} task archived", "{count} tasks archived", count);
  showForm({
    title: t("Archive this feature?"),
    body: t("All the tasks of “{feature}” leave the list that agents see.", { feature }),
    submit: t("Move to archive"),
    run: () =>
      act(
        "task",
        { action: "archive", feature_id: feature },
        { done, undo: () => ["restore_tasks", { feature_id: feature }] },
      ),
  });
}

function restore(feature) {
  const done = ({ count }) => tn("{count} task restored", "{count} tasks restored", count);
  return act("restore_tasks", { feature_id: feature }, { done });
}

const moveDown = ({ task_id }) => act("move_task_down", { task_id });

function Task({ task, isStep, isLast, editable }) {
  const { title, status } = task;
  function tick(event) {
    event.preventDefault(); // the box changes once the server has the change
    const next = status === "completed" ? "pending" : "completed";
    update(task, { status: next }, { status }).catch(toastError);
  }
  return html`
    <li class=${classes("task", status, isStep && "step")}>
      <label class="checkbox">
        <input
          type="checkbox"
          data-item
          checked=${status === "completed"}
          disabled=${!editable}
          onClick=${tick}
        />
        <span>${title}</span>
      </label>
      ${["in_progress", "skipped"].includes(status) && html`<${StatusBadge} status=${status} />`}
      ${
        canWrite() &&
        html`<span class="task-actions">
          ${editable && !isLast && html`<${Button} kind="quiet" small icon="chevron-down" label=${t("Move “{title}” down", { title })} onClick=${() => moveDown(task)} />`}
          ${
            editable &&
            html`<${Button}
              kind="quiet"
              small
              icon="pencil"
              label=${t("Edit “{title}”", { title })}
              onClick=${() => edit(task)}
            />`
          }
          <${Button}
            kind="quiet warns"
            small
            icon="trash"
            label=${t("Delete “{title}”", { title })}
            onClick=${() => remove(task)}
          />
        </span>`
      }
    </li>
  `;
}

function Feature({ name, tasks, editable }) {
  const line = (task, siblings) =>
    html`<${Task}
      key=${task.task_id}
      task=${task}
      isStep=${siblings !== tasks}
      isLast=${task === siblings.at(-1)}
      editable=${editable}
    />`;
  const actions = html`
    <${Button} small icon="plus" onClick=${() => add(name)}>${t("Add")}<//>
    <${Button} small icon="archive" onClick=${() => archive(name)}>${t("Move to archive")}<//>
  `;
  const restoreButton = html`<${Button} small icon="archive-arrow-up" onClick=${() => restore(name)}
    >${t("Restore")}<//
  >`;
  return html`
    <${Card} flush title=${name} actions=${canWrite() && (editable ? actions : restoreButton)}>
      <ul onKeyDown=${arrowKeys}>
        ${tasks.flatMap((task) => [line(task, tasks), ...task.children.map((step) => line(step, task.children))])}
      </ul>
    <//>
  `;
}

export default function Tasks({ params }) {
  const editable = canWrite() && !params.archived;
  const feature = ([name, own]) =>
    html`<${Feature} key=${name} name=${name} tasks=${own} editable=${editable} />`;
  const empty = {
    icon: "list-checks",
    title: t("No tasks yet"),
    narrowed: t("No task matches"),
    why: t("Ask an agent to plan a feature, and its steps appear here."),
  };
  return html`
    <${Page}
      title=${t("Tasks")}
      lead=${t("The steps of each feature, as your agents plan and finish them.")}
      actions=${html`<${AddButton} onClick=${() => add(params.feature)}>${t("Add tasks")}<//>`}
    >
      <${WorkFilters} params=${params} statuses=${taskStatuses()} />
      <${WorkList} operation="task" params=${params} empty=${empty}>
        ${({ tasks }) => [...Map.groupBy(tasks, (task) => task.feature_id)].map(feature)}
      <//>
    <//>
  `;
}
