import { useCall } from "../lib/api.js";
import { date, dateTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { issueStatuses } from "../lib/labels.js";
import { href, setParams } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import {
  AddButton,
  Badge,
  Button,
  Facts,
  Field,
  Loaded,
  Page,
  act,
  showEdit,
  showForm,
} from "../ui/index.js";
import { Prose, nameOf } from "../ui/memory.js";
import { Panel, Row, Rows, Split, closePanel } from "../ui/split.js";
import { StatusBadge, WorkFilters, WorkList } from "../ui/work.js";

const Fields = ({ title, content, status, feature_id: feature, hint }) => html`
  <${Field}
    label=${t("Title")}
    name="title"
    defaultValue=${title}
    hint=${hint}
    autocomplete="off"
    required
  />
  <${Field} label=${t("Description")} name="content" rows="6" defaultValue=${content} />
  <div class="grid small">
    <${Field}
      label=${t("Status")}
      name="status"
      options=${issueStatuses()}
      defaultValue=${status}
    />
    <${Field}
      label=${t("Feature (optional)")}
      name="feature_id"
      defaultValue=${feature}
      autocomplete="off"
    />
  </div>
`;

const saved = (issue) => t("Saved “{name}”", { name: nameOf(issue) });

function add() {
  const done = (issue) =>
    issue.action === "created"
      ? saved(issue)
      : t("Added to the open issue “{name}”", { name: nameOf(issue) });
  showForm({
    title: t("Add an issue"),
    submit: t("Save"),
    wide: true,
    body: html`<${Fields}
      hint=${t("If an open issue has this title, what you enter is added to it.")}
    />`,
    async run(values, initial) {
      // An issue that is open keeps its status, unless another was chosen.
      if (values.status === initial.status) delete values.status;
      const issue = await act("track", { action: "create", ...values }, { done });
      setParams({ id: issue.issue_id });
    },
  });
}

function archive({ issue_id, title }) {
  const name = nameOf({ title });
  const done = ({ tasks_archived: count }) =>
    count
      ? tn(
          "Archived “{name}” and its {count} task",
          "Archived “{name}” and its {count} tasks",
          count,
          { name },
        )
      : t("Archived “{name}”", { name });
  return act(
    "track",
    { action: "archive", issue_id },
    { done, undo: () => ["restore_issue", { issue_id }] },
  );
}

function askToArchive(issue) {
  if (!issue.feature_id) return archive(issue);
  showForm({
    title: t("Archive this issue?"),
    body: t(
      "If it is the last issue of “{feature}”, that feature's tasks go with it. They return when you reopen it.",
      { feature: issue.feature_id },
    ),
    submit: t("Move to archive"),
    run: () => archive(issue),
  });
}

function Actions({ issue }) {
  const change = (action, done, values) =>
    act("track", { action, issue_id: issue.issue_id, ...values }, { done });
  const save = (changes, seen) => change("update", saved, { ...changes, seen });
  const setStatus = (status) => () =>
    save({ status }, issue.archived ? undefined : { status: issue.status });
  const { title, content, status, feature_id } = issue;
  const edit = () =>
    void showEdit({
      title: t("Edit the issue"),
      wide: true,
      body: html`<${Fields} ...${issue} />`,
      seen: { title, content, status, feature_id },
      save,
    });
  const remove = () =>
    void showForm({
      title: t("Delete this issue?"),
      body: t("“{title}” is erased for good.", { title: issue.title }),
      submit: t("Delete"),
      danger: true,
      run: () => change("delete", t("Deleted “{name}”", { name: nameOf(issue) })).then(closePanel),
    });
  const isClosed = issue.archived || issue.status === "completed";
  return html`
    <div class="row">
      <${Button}
        small
        icon=${isClosed ? "undo-2" : "check"}
        onClick=${setStatus(isClosed ? "pending" : "completed")}
      >
        ${isClosed ? t("Reopen") : t("Mark as completed")}
      <//>
      <${Button} small icon="pencil" onClick=${edit}>${t("Edit")}<//>
      ${!issue.archived && html`<${Button} small icon="archive" onClick=${() => askToArchive(issue)}>${t("Move to archive")}<//>`}
      <${Button} small kind="quiet warns" icon="trash" label=${t("Delete")} onClick=${remove} />
    </div>
  `;
}

function Detail({ id }) {
  const show = ({ issues: [issue] }) => html`
    <div class="row">
      <${StatusBadge} status=${issue.status} />
      ${issue.archived && html`<${Badge} icon="archive">${t("Archived")}<//>`}
    </div>
    <div class="reading stack tight">
      <h3>${issue.title}</h3>
      ${issue.content && html`<${Prose} text=${issue.content} />`}
    </div>
    ${canWrite() && html`<${Actions} issue=${issue} />`}
    <hr />
    <${Facts}
      items=${[
        [
          t("Feature"),
          issue.feature_id &&
            html`<a href=${href("tasks", { feature: issue.feature_id })}>${issue.feature_id}</a>`,
        ],
        [t("Opened"), date(issue.date)],
        [t("Changed"), dateTime(issue.updated_at)],
      ]}
    />
  `;
  return html`
    <${Panel} title=${t("Issue #{number}", { number: id })}>
      <${Loaded} query=${useCall("track", { action: "list", issue_id: Number(id) || id })}
        >${show}<//
      >
    <//>
  `;
}

const issueRow = (issue) => html`
  <${Row} key=${issue.issue_id} id=${issue.issue_id}>
    <div class="row apart">
      <strong class="clamp">${issue.title}</strong>
      <${StatusBadge} status=${issue.status} />
    </div>
    <div class="byline">
      <span class="kind">#${issue.issue_id}</span>
      <time datetime=${issue.date}>${date(issue.date)}</time>
      ${issue.feature_id && html`<span>${issue.feature_id}</span>`}
    </div>
  <//>
`;

export default function Issues({ params }) {
  const empty = {
    icon: "circle-dot",
    title: t("No issues yet"),
    narrowed: t("No issue matches"),
    why: t("Agents log what they notice but cannot fix at once."),
  };
  return html`
    <${Page}
      title=${t("Issues")}
      lead=${t("Bugs and follow-ups that outlast a conversation.")}
      actions=${html`<${AddButton} onClick=${add}>${t("Add an issue")}<//>`}
    >
      <${WorkFilters} params=${params} statuses=${issueStatuses()} />
      <${Split} panel=${html`<${Detail} key=${params.id} id=${params.id} />`}>
        <${WorkList} operation="track" params=${params} empty=${empty}>
          ${({ issues }) => html`<${Rows} label=${t("Issues")}>${issues.map(issueRow)}<//>`}
        <//>
      <//>
    <//>
  `;
}
