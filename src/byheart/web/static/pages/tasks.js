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
import { StatusBadge, WorkFilters, WorkList } from "../ui/work.js";

/** One task a line. An indented line is a step of the one above. */
function planIn(text) {
  const tasks = [];
  for (const line of text.split("\n").filter((one) => one.trim())) {
    if (/^\s/.test(line) && tasks.length) tasks.at(-1).children.push(line.trim());
    else tasks.push({ title: line.trim(), children: [] });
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
  act("task", { action: "update", task_id: task.task_id, ...changes, seen });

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
    run: () => act("task", { action: "archive", feature_id: feature }, { done }),
  });
}

function Task({ task, isStep, editable }) {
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
        editable &&
        html`<span class="task-actions">
          <${Button}
            kind="quiet"
            small
            icon="pencil"
            label=${t("Edit “{title}”", { title })}
            onClick=${() => edit(task)}
          />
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
  const line = (task, isStep) =>
    html`<${Task} key=${task.task_id} task=${task} isStep=${isStep} editable=${editable} />`;
  const actions = html`
    <${Button} small icon="plus" onClick=${() => add(name)}>${t("Add")}<//>
    <${Button} small icon="archive" onClick=${() => archive(name)}>${t("Move to archive")}<//>
  `;
  return html`
    <${Card} flush title=${name} actions=${editable && actions}>
      <ul onKeyDown=${arrowKeys}>
        ${tasks.flatMap((task) => [line(task, false), ...task.children.map((step) => line(step, true))])}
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
