// The project's timeline: conversations from every client, and commits.
import { useCall } from "../lib/api.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { href, offsetOf, setParams } from "../lib/router.js";
import { Button, Empty, Icon, Loaded, Page, Pager, SearchBox, Select, Time } from "../ui/index.js";
import { Row, Rows, Split } from "../ui/split.js";
import { Detail } from "./sessions/detail.js";

const PAGE = 25;
const TYPING_MS = 150;

function entryRow({ id, kind, title, at, turns, files, file_count: count, branches, agents }) {
  const isCommit = kind === "commit";
  const mark = isCommit ? { icon: "git-commit-horizontal" } : { icon: "messages-square" };
  return html`
    <${Row} key=${id} id=${id}>
      <div class="entry"><${Icon} name=${mark.icon} /><strong class="clamp">${title}</strong></div>
      <div class="byline">
        <span class="kind">${isCommit ? t("Commit") : agents.join(", ") || t("Session")}</span>
        <${Time} at=${at} />
        ${turns > 0 && html`<span>${tn("{count} turn", "{count} turns", turns)}</span>`}
        ${branches.length > 0 && html`<span>${branches.at(-1)}</span>`}
        ${files.map((path) => html`<code title=${path}>${path.split("/").at(-1)}</code>`)}
        ${count > files.length && html`<span>${t("+{count}", { count: count - files.length })}</span>`}
      </div>
    <//>
  `;
}

function Filters({ params, branches = [], agents = [] }) {
  const set = (name) => (value) => setParams({ [name]: value, offset: "" }, { replace: true });
  const choice = (name, label, options) =>
    html`<${Select}
      label=${label}
      options=${options}
      value=${params[name] ?? ""}
      onChange=${set(name)}
    />`;
  const anyOf = (any, names) => [["", any], ...names.map((name) => [name, name])];
  const kinds = { "": t("Sessions and commits"), session: t("Sessions"), commit: t("Commits") };
  return html`
    <div class="row toolbar timeline-filters">
      <${SearchBox} label=${t("Search by word")} value=${params.q} onInput=${set("q")} />
      <input
        aria-label=${t("Changed file")}
        placeholder=${t("Changed file")}
        autocomplete="off"
        value=${params.file ?? ""}
        onInput=${(event) => set("file")(event.target.value)}
      />
      ${choice("branch", t("Branch"), anyOf(t("Any branch"), branches))}
      ${choice("agent", t("Agent"), anyOf(t("Any agent"), agents))}
      ${choice("kind", t("Type"), kinds)}
    </div>
  `;
}

const Blank = () => html`
  <${Empty}
    icon="messages-square"
    title=${t("No sessions yet")}
    action=${html`<${Button} icon="plug" href=${href("connect")}>${t("Connect an agent")}<//>`}
    >${t("Conversations with your agents appear here, with the project's commits.")}<//
  >
`;

export default function Sessions({ params }) {
  const { q: text, file, branch, agent, kind } = params;
  const filter = { query: text, file, branch, agent, kind };
  const offset = offsetOf(params);
  const delay = text || file ? TYPING_MS : 0;
  const query = useCall("timeline", { ...filter, limit: PAGE, offset }, { delay });

  function list({ entries, total }) {
    if (total) {
      return html`<${Rows} label=${t("Sessions")}>${entries.map(entryRow)}<//>
        <${Pager} offset=${offset} size=${PAGE} total=${total} />`;
    }
    if (!Object.values(filter).some(Boolean)) return html`<${Blank} />`;
    return html`<${Empty} icon="search" title=${t("Nothing matches")} />`;
  }

  return html`
    <${Page}
      title=${t("Sessions")}
      lead=${t("Conversations from every agent, and commits, newest first.")}
    >
      <${Filters} params=${params} branches=${query.data?.branches} agents=${query.data?.agents} />
      <${Split} panel=${html`<${Detail} key=${params.id} id=${params.id} />`}>
        <${Loaded} query=${query}>${list}<//>
      <//>
    <//>
  `;
}
