import { useCall } from "../lib/api.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { deliveryReasons } from "../lib/labels.js";
import { href, offsetOf, setParams } from "../lib/router.js";
import { Dismiss, What, Why } from "../ui/delivery.js";
import { Button, Card, Checkbox, Empty, Loaded, Note, Page, Pager } from "../ui/index.js";
import { Select, Table, Time } from "../ui/index.js";
import { MemoryLink } from "../ui/memory.js";

const PAGE = 25;

function Agent({ client, conversation }) {
  const [session, subagent] = conversation.split("/");
  return html`
    <div class="byline">
      <span class="kind">${client}</span>
      <a href=${href("sessions", { id: session })} title=${t("Conversation {id}", { id: session })}
        ><code>${session.slice(0, 8)}</code></a
      >
      ${subagent && html`<span>${t("Subagent {id}", { id: subagent.slice(0, 8) })}</span>`}
    </div>
  `;
}

const columns = () => [
  { title: t("What"), kind: "main", cell: (row) => html`<${What} delivery=${row} />` },
  { title: t("Why"), kind: "evident", cell: (row) => html`<${Why} delivery=${row} />` },
  { title: t("Agent"), kind: "evident", cell: (row) => html`<${Agent} ...${row} />` },
  {
    title: t("When"),
    kind: "evident",
    cell: ({ at }) => html`<span class="muted"><${Time} at=${at} /></span>`,
  },
  { title: t("Actions"), kind: "actions", cell: (row) => html`<${Dismiss} delivery=${row} />` },
];

function Log({ deliveries, total, offset, clients }) {
  if (!total && clients.length) return html`<${Empty} icon="send" title=${t("Nothing matches")} />`;
  if (!total) {
    const connect = html`<${Button} icon="plug" href=${href("connect")}
      >${t("Connect an agent")}<//
    >`;
    return html`<${Empty} icon="send" title=${t("Nothing delivered yet")} action=${connect}>
      ${t("Hooks hand memories to an agent when a conversation starts, and when a prompt, command or error calls for one.")}
    <//>`;
  }
  return html`
    <${Card} flush class="deliveries">
      <${Table}
        label=${t("Deliveries")}
        columns=${columns()}
        rows=${deliveries}
        rowKey=${(row) => row.number}
      />
    <//>
    <${Pager} offset=${offset} size=${PAGE} total=${total} />
  `;
}

function Filters({ params, clients = [] }) {
  const set = (name) => (value) => setParams({ [name]: value, offset: "" });
  const agents = [["", t("Any agent")], ...clients.map((name) => [name, name])];
  const reasons = { "": t("Any reason"), ...deliveryReasons() };
  return html`
    <div class="row toolbar">
      <${Select}
        label=${t("Agent")}
        options=${agents}
        value=${params.client ?? ""}
        onChange=${set("client")}
      />
      <${Select}
        label=${t("Why")}
        options=${reasons}
        value=${params.reason ?? ""}
        onChange=${set("reason")}
      />
      <${Checkbox}
        label=${t("Only those marked not relevant")}
        checked=${Boolean(params.dismissed)}
        onChange=${set("dismissed")}
      />
    </div>
  `;
}

export default function Deliveries({ params }) {
  const { memory: id, client, session, reason } = params;
  const filter = { id, client, session, reason, dismissed: Boolean(params.dismissed) };
  const query = useCall("deliveries", { ...filter, limit: PAGE, offset: offsetOf(params) });
  const all = html`<${Button} small href=${href("deliveries")}>${t("Show all")}<//>`;
  const only = (text) => html`<${Note} action=${all}>${text}<//>`;
  return html`
    <${Page}
      title=${t("Deliveries")}
      lead=${t("What reached which agent on this machine without being asked for, and why.")}
    >
      <${Filters} params=${params} clients=${query.data?.clients} />
      ${id && only(t("Only the deliveries of {memory}.", { memory: html`<${MemoryLink} id=${id} />` }))}
      ${session && only(t("Only session {id}", { id: session }))}
      <${Loaded} query=${query}>${(data) => html`<${Log} ...${data} />`}<//>
    <//>
  `;
}
