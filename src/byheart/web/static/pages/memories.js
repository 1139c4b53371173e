import { useCall } from "../lib/api.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { go, href, offsetOf, setParams } from "../lib/router.js";
import { AddButton, Button, Empty, Loaded, Page, Pager } from "../ui/index.js";
import { Byline, Passage } from "../ui/memory.js";
import { Row, Rows, Split } from "../ui/split.js";
import { add } from "./memories/actions.js";
import { Detail } from "./memories/detail.js";
import { Filters, isFiltered, selectionOf } from "./memories/filters.js";
import { WhyBriefly } from "./memories/why.js";

const PAGE = 25;
const FEW_HITS = 10;
const MOST_HITS = 100;
const TYPING_MS = 120;

function Nothing({ params }) {
  if (params.q || isFiltered(params)) {
    const clear = html`<${Button} onClick=${() => go(href("memories"))}
      >${t("Show all memories")}<//
    >`;
    return html`<${Empty} icon="search" title=${t("No memory matches")} action=${clear}>
      ${t("Try other words, or fewer filters.")}
    <//>`;
  }
  const connect = html`<${Button} icon="plug" href=${href("connect")}>${t("Connect an agent")}<//>`;
  return html`<${Empty} icon="book-open-text" title=${t("No memories yet")} action=${connect}>
    ${t("Decisions, corrections and fixes appear here as your agents save them.")}
  <//>`;
}

const memoryRow = (memory) => html`
  <${Row} key=${memory.id} id=${memory.id}>
    <${Passage} clamp memory=${memory} />
    <div class="row apart">
      <${Byline} memory=${memory} />
      ${memory.confidence !== null && html`<${WhyBriefly} hit=${memory} />`}
    </div>
  <//>
`;

function Results({ params, memories, total, offset }) {
  if (!memories.length && !total) return html`<${Nothing} params=${params} />`;
  const isSearch = total === undefined;
  const count = isSearch
    ? tn("The closest {count} memory", "The closest {count} memories", memories.length)
    : tn("{count} memory, newest first", "{count} memories, newest first", total);
  const more = () => setParams({ more: 1 }, { replace: true });
  return html`
    <${Rows} label=${t("Memories")} caption=${count}>${memories.map(memoryRow)}<//>
    ${!isSearch && html`<${Pager} offset=${offset} size=${PAGE} total=${total} />`}
    ${
      isSearch &&
      memories.length === FEW_HITS &&
      !params.more &&
      html`<div class="row end"><${Button} small onClick=${more}>${t("Show more")}<//></div>`
    }
  `;
}

export default function Memories({ params }) {
  const words = params.q?.trim();
  const asked = words
    ? { query: words, top_k: params.more ? MOST_HITS : FEW_HITS, explain: true }
    : { limit: PAGE, offset: offsetOf(params) };
  const query = useCall(
    words ? "recall" : "list_memories",
    { ...selectionOf(params), ...asked },
    { delay: words ? TYPING_MS : 0 },
  );
  const hit = query.data?.memories.find((one) => one.id === params.id && one.confidence !== null);

  return html`
    <${Page}
      title=${t("Memories")}
      lead=${t("What your agents know in this project. Read it, correct it, or let it go.")}
      actions=${html`<${AddButton} onClick=${add}>${t("Add a memory")}<//>`}
    >
      <${Filters} params=${params} />
      <${Split}
        panel=${html`<${Detail} key=${params.id} id=${params.id} tab=${params.tab} hit=${hit} />`}
      >
        <${Loaded} query=${query}>${(data) => html`<${Results} params=${params} ...${data} />`}<//>
      <//>
    <//>
  `;
}
