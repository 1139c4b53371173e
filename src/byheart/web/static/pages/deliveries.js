import { useState } from "preact/hooks";
import { useCall } from "../lib/api.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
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

/** A briefing is one row, which has `items`. Once opened, they follow it in the order told. */
function rowsOf(deliveries, opened) {
  const keyOf = ({ reason, at, conversation, number }) =>
    reason === "briefing" ? `${at} ${conversation}` : number;
  return [...Map.groupBy(deliveries, keyOf)].flatMap(([key, items]) => {
    if (items.length === 1) return items;
    const isOpen = opened.includes(key);
    const parts = isOpen ? items.toReversed().map((item) => ({ ...item, isPart: true })) : [];
    return [{ ...items[0], number: key, items, isOpen }, ...parts];
  });
}

function DeliveryTable({ deliveries }) {
  const [opened, setOpened] = useState([]);
  function what(row) {
    const { number: key, items, isOpen, isPart } = row;
    if (!items) return html`<div class=${isPart && "part"}><${What} delivery=${row} /></div>`;
    const toggle = () => setOpened(isOpen ? opened.filter((one) => one !== key) : [...opened, key]);
    const look = isOpen ? { icon: "chevron-down" } : { icon: "chevron-right" };
    return html`<${Button} small ...${look} data-item aria-expanded=${isOpen} onClick=${toggle}
      >${tn("A briefing of {count} item", "A briefing of {count} items", items.length)}<//
    >`;
  }
  const detail = (title, cell) => ({
    title,
    kind: "evident",
    cell: (row) => !row.isPart && cell(row),
  });
  const dismiss = (row) => !row.items && html`<${Dismiss} delivery=${row} />`;
  const columns = [
    { title: t("What"), kind: "main", cell: what },
    detail(t("Why"), (row) => html`<${Why} delivery=${row} />`),
    detail(t("Agent"), (row) => html`<${Agent} ...${row} />`),
    detail(t("When"), ({ at }) => html`<span class="muted"><${Time} at=${at} /></span>`),
    { title: t("Actions"), kind: "actions", cell: dismiss },
  ];
  return html`<${Table}
    label=${t("Deliveries")}
    columns=${columns}
    rows=${rowsOf(deliveries, opened)}
    rowKey=${(row) => row.number}
  />`;
}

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
      <${DeliveryTable} deliveries=${deliveries} />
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
  const page = { limit: PAGE, offset: offsetOf(params), whole_briefings: true };
  const query = useCall("deliveries", { ...filter, ...page });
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
