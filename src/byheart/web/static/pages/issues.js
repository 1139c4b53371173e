import { useCall } from "../lib/api.js";
import { date, dateTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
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
import { Prose } from "../ui/memory.js";
import { Panel, Row, Rows, Split, closePanel } from "../ui/split.js";
import { StatusBadge, WorkFilters, WorkList } from "../ui/work.js";

const Fields = ({ title, content, status, feature_id: feature }) => html`
  <${Field} label=${t("Title")} name="title" defaultValue=${title} autocomplete="off" required />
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

function add() {
  const done = ({ action }) =>
    action === "created" ? t("Issue saved") : t("An issue with this title is already open");
  showForm({
    title: t("Add an issue"),
    submit: t("Save"),
    wide: true,
    body: html`<${Fields} />`,
    async run(values) {
      const issue = await act("track", { action: "create", ...values }, { done });
      setParams({ id: issue.issue_id });
    },
  });
}

function Actions({ issue }) {
  const change = (action, done, values) =>
    act("track", { action, issue_id: issue.issue_id, ...values }, { done });
  const save = (changes, seen) => change("update", t("Issue saved"), { ...changes, seen });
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
      run: () => change("delete", t("Issue deleted")).then(closePanel),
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
      ${!issue.archived && html`<${Button} small icon="archive" onClick=${() => change("archive", t("Archived"))}>${t("Move to archive")}<//>`}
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
