import { useCall } from "../lib/api.js";
import { dateTime } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { href, hrefWith, offsetOf } from "../lib/router.js";
import { Badge, Button, Empty, Facts, Loaded, Page, Pager, Time } from "../ui/index.js";
import { Marks, Prose } from "../ui/memory.js";
import { Panel, Row, Rows, Split } from "../ui/split.js";

const PAGE = 25;
const PREVIEWED = 5;

const statuses = () => ({
  active: { tone: "good", children: t("Active") },
  inactive: { children: t("Inactive") },
  archived: { children: t("Archived") },
  merged: { tone: "info", children: t("Merged") },
});
const types = () => ({
  main: t("Main"),
  feature: t("Feature"),
  debug: t("Debugging"),
  experiment: t("Experiment"),
});

const sessionRow = ({ id, name, type, status, last_active: lastActive }) => html`
  <${Row} key=${id} id=${id}>
    <div class="row apart">
      <strong class="clamp">${name}</strong><${Badge} ...${statuses()[status]} />
    </div>
    <div class="byline">
      <span class="kind">${types()[type] ?? type}</span><${Time} at=${lastActive} />
    </div>
  <//>
`;

function Saved({ session }) {
  const query = useCall("list_memories", { session, episodes: true, limit: PREVIEWED });
  const line = (memory) =>
    html`<li>
      <a class="plain" href=${href("memories", { id: memory.id })}
        ><${Prose} clamp text=${memory.passage} /><${Marks} memory=${memory}
      /></a>
    </li>`;
  const all = href("memories", { session, episodes: 1 });
  return html`<${Loaded} query=${query}>
    ${({ memories, total }) => html`
      <h3>${tn("{count} memory", "{count} memories", total)}</h3>
      ${
        total > 0 &&
        html`<ul class="stack tight">
            ${memories.map(line)}
          </ul>
          <div class="row">
            <${Button} small icon="book-open-text" href=${all}>${t("Browse them")}<//>
          </div>`
      }
    `}
  <//>`;
}

function Detail({ id }) {
  const query = useCall("get_session_info", { session_id: id });
  const link = (other) =>
    other && html`<a href=${hrefWith({ id: other })}><code>${other}</code></a>`;
  const facts = (session) => [
    [t("Status"), html`<${Badge} ...${statuses()[session.status]} />`],
    [t("Started"), dateTime(session.created_at)],
    [t("Last active"), dateTime(session.last_active)],
    [t("Part of"), link(session.parent_session_id)],
    [t("Merged into"), link(session.merged_into)],
    [t("Folder"), session.working_dir && html`<code>${session.working_dir}</code>`],
    [t("Id"), html`<code>${session.id}</code>`],
  ];
  return html`
    <${Panel} title=${query.data?.name ?? t("Session")}>
      <${Loaded} query=${query}>
        ${(session) =>
          html`<${Facts} items=${facts(session)} />
            <hr />
            <${Saved} session=${session.id} />`}
      <//>
    <//>
  `;
}

export default function Sessions({ params }) {
  const offset = offsetOf(params);
  const query = useCall("list_project_sessions", {
    project_id: params.project,
    include_inactive: true,
    limit: PAGE,
    offset,
  });
  const list = ({ sessions, total }) =>
    total
      ? html`<${Rows} label=${t("Sessions")}>${sessions.map(sessionRow)}<//
          ><${Pager} offset=${offset} size=${PAGE} total=${total} />`
      : html`<${Empty} icon="messages-square" title=${t("No sessions yet")}
          >${t("A session appears when an agent saves a memory in one.")}<//
        >`;
  return html`
    <${Page}
      title=${t("Sessions")}
      lead=${t("Stretches of work, each with the memories that were saved in it.")}
    >
      <${Split} panel=${html`<${Detail} key=${params.id} id=${params.id} />`}>
        <${Loaded} query=${query}>${list}<//>
      <//>
    <//>
  `;
}
