import { useCall } from "../lib/api.js";
import { percent } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { deliveryReasons } from "../lib/labels.js";
import { href, offsetOf } from "../lib/router.js";
import { Badge, Button, Card, Empty, Loaded, Note, Page, Pager, Table, Time } from "../ui/index.js";
import { MemoryLink, Prose } from "../ui/memory.js";

const PAGE = 25;

const LOOKS = {
  prompt: { tone: "accent" },
  guard: { tone: "warn", icon: "shield" },
  fix: { tone: "good" },
  captured: { tone: "good" },
};

function What({ id, text, stale }) {
  if (text === null) {
    const isMemory = /^[mt]_/.test(id);
    return html`<span class="muted"
      >${isMemory ? t("A memory that cannot be read here") : t("Status or open work")}</span
    >`;
  }
  return html`<a class="plain" data-item href=${href("memories", { id })}
    ><${Prose} clamp text=${text} />${stale && html`<${Badge} tone="warn">${t("Stale")}<//>`}</a
  >`;
}

const columns = () => [
  { title: t("What"), kind: "main", cell: (one) => html`<${What} ...${one} />` },
  {
    title: t("Why"),
    kind: "evident",
    cell: ({ reason, confidence }) => html`
      <${Badge} ...${LOOKS[reason]}>${deliveryReasons()[reason] ?? reason}<//>
      ${confidence !== null && html`<span class="hint beside">${percent(confidence)}</span>`}
    `,
  },
  {
    title: t("Agent"),
    kind: "evident",
    cell: ({ client, conversation }) => html`
      ${client}<code class="muted beside" title=${t("Conversation {id}", { id: conversation })}
        >${conversation.slice(0, 8)}</code
      >
    `,
  },
  {
    title: t("When"),
    kind: "evident",
    cell: ({ at }) => html`<span class="muted"><${Time} at=${at} /></span>`,
  },
];

function Log({ deliveries, total, offset }) {
  if (!total) {
    const connect = html`<${Button} icon="plug" href=${href("connect")}
      >${t("Connect an agent")}<//
    >`;
    return html`<${Empty} icon="send" title=${t("Nothing delivered yet")} action=${connect}>
      ${t("Hooks hand memories to an agent when a conversation starts, and when a prompt, command or error calls for one.")}
    <//>`;
  }
  return html`
    <${Card} flush><${Table} label=${t("Deliveries")} columns=${columns()} rows=${deliveries} /><//>
    <${Pager} offset=${offset} size=${PAGE} total=${total} />
  `;
}

export default function Deliveries({ params }) {
  const query = useCall("deliveries", { id: params.memory, limit: PAGE, offset: offsetOf(params) });
  const all = html`<${Button} small href=${href("deliveries")}>${t("Show all")}<//>`;
  return html`
    <${Page}
      title=${t("Deliveries")}
      lead=${t("What reached which agent on this machine without being asked for, and why.")}
    >
      ${
        params.memory &&
        html`<${Note} action=${all}
          >${t("Only the deliveries of {memory}.", { memory: html`<${MemoryLink} id=${params.memory} />` })}<//
        >`
      }
      <${Loaded} query=${query}>${(data) => html`<${Log} ...${data} />`}<//>
    <//>
  `;
}
