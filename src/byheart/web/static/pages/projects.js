import { call } from "../lib/api.js";
import { number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { go, href, offsetOf, route, setParams } from "../lib/router.js";
import { canWrite, session } from "../lib/session.js";
import { useProjects } from "../shell/projects.js";
import {
  Badge,
  Button,
  Card,
  Empty,
  Facts,
  Field,
  Loaded,
  Page,
  Pager,
  SearchBox,
  Table,
  Time,
  act,
  showForm,
} from "../ui/index.js";
import { warnOfCopies } from "./memories/actions.js";

const PAGE = 25;

const NameField = ({ name, hint }) =>
  html`<${Field}
    label=${t("Name")}
    name="name"
    defaultValue=${name}
    hint=${hint}
    autocomplete="off"
    required
  />`;

function add() {
  const done = ({ created, name }) =>
    created
      ? t("Saved “{name}”", { name })
      : t("That name belongs to the project “{name}”", { name });
  showForm({
    title: t("Add a project"),
    submit: t("Add"),
    body: html`<${NameField}
      hint=${t("A folder in which an agent saves a memory becomes a project by itself.")}
    />`,
    async run({ name }) {
      const { id } = await act("add_project", { name, project: undefined }, { done });
      go(href("projects", { project: id }));
    },
  });
}

function rename(project) {
  showForm({
    title: t("Rename the project"),
    submit: t("Rename"),
    body: html`<${NameField}
      name=${project.name}
      hint=${t("It still answers to the old name.")}
    />`,
    run: ({ name }) =>
      act("rename_project", { project: project.id, name }, { done: t("Project renamed") }),
  });
}

async function remove({ id, name, git_remote: remote, canonical_path: folder }) {
  const { contents } = await call("delete_project", { project: id });
  const kinds = {
    note: t("Memories"),
    episode: t("Episodes"),
    tape: t("Tapes"),
    summary: t("Summaries"),
    session: t("Sessions"),
    issue: t("Issues"),
    task: t("Tasks"),
    status: t("Statuses"),
  };
  const held = Object.entries(contents).map(([kind, count]) => [
    kinds[kind] ?? kind,
    number(count),
  ]);
  showForm({
    title: t("Delete this project?"),
    submit: t("Delete the project"),
    danger: true,
    typed: name,
    body: html`
      <p class="inset"><strong>${name}</strong> <span class="hint">${folder ?? remote}</span></p>
      <p>
        ${t("Everything that byheart holds for it is erased for good. Its folder is not touched.")}
      </p>
      ${held.length > 0 && html`<div class="inset"><${Facts} items=${held} /></div>`}
    `,
    async run() {
      warnOfCopies(
        await act(
          "delete_project",
          { project: id, confirm: id },
          { done: t("Deleted “{name}”", { name }) },
        ),
      );
      if ([id, name].includes(route.get().params.project))
        go(href("projects", { project: "" }), { replace: true });
      return true;
    },
  }).then((isDeleted) => isDeleted && document.querySelector("main").focus());
}

const columns = (open) => [
  {
    title: t("Project"),
    kind: "main",
    cell: ({ id, name, git_remote: remote, canonical_path: folder }) => html`
      <div class="row">
        <a class="plain" data-item href=${href("overview", { project: id })}
          ><strong>${name}</strong></a
        >
        ${id === open?.id && html`<${Badge} tone="accent">${t("Current")}<//>`}
      </div>
      <p class="hint">${[remote, folder].filter(Boolean).join(" · ")}</p>
    `,
  },
  { title: t("Memories"), kind: "number", cell: ({ memories }) => number(memories) },
  {
    title: t("Last active"),
    cell: (one) => html`<span class="muted"><${Time} at=${one.last_active} /></span>`,
  },
  canWrite() && {
    title: t("Actions"),
    kind: "actions",
    cell: (one) => html`
      <${Button}
        kind="quiet"
        small
        icon="pencil"
        label=${t("Rename {project}", { project: one.name })}
        onClick=${() => rename(one)}
      />
      <${Button}
        kind="quiet warns"
        small
        icon="trash"
        label=${t("Delete {project}", { project: one.name })}
        onClick=${() => remove(one)}
      />
    `,
  },
];

export default function Projects({ params }) {
  const { query, projects, project } = useProjects();
  const [offset, wanted] = [offsetOf(params), (params.q ?? "").toLowerCase()];
  const found = projects.filter(({ name }) => name.toLowerCase().includes(wanted));
  const mayAdd = canWrite() && !session.get().projects;
  const list = () =>
    found.length
      ? html`
          <${Card} flush
            ><${Table}
              label=${t("Projects")}
              columns=${columns(project)}
              rows=${found.slice(offset, offset + PAGE)}
              rowKey=${({ id }) => id}
          /><//>
          <${Pager} offset=${offset} size=${PAGE} total=${found.length} />
        `
      : html`<${Empty}
          icon="folder"
          title=${wanted ? t("No project matches") : t("No projects yet")}
        >
          ${t("A folder in which an agent saves a memory becomes a project by itself.")}
        <//>`;
  return html`
    <${Page}
      title=${t("Projects")}
      lead=${t("Each project keeps its own memories, apart from the others.")}
      actions=${mayAdd && html`<${Button} kind="primary" icon="plus" onClick=${add}>${t("Add a project")}<//>`}
    >
      ${
        (projects.length > PAGE || wanted) &&
        html`<div class="row">
          <${SearchBox}
            label=${t("Find a project")}
            value=${params.q}
            onInput=${(q) => setParams({ q, offset: "" }, { replace: true })}
          />
        </div>`
      }
      <${Loaded} query=${query}>${list}<//>
    <//>
  `;
}
