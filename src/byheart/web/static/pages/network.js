import { useEffect, useState } from "preact/hooks";
import { call, useCall } from "../lib/api.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { setParams } from "../lib/router.js";
import { createStore, useStore } from "../lib/store.js";
import { Card, Empty, Loaded, Page, SearchBox, Select, toast, toastError } from "../ui/index.js";
import { expanded, MOST_NODES } from "./network/graph.js";
import { Panel } from "./network/panel.js";
import { loadDrawing, View } from "./network/view.js";

const SIZES = ["400", "1000", "2000"];
const NEIGHBOURS = 24;
const TYPING_MS = 200;

/** The last expansion, which outlasts a visit to another page. */
const expansion = createStore({});
const idsOf = ({ nodes }) => nodes.map(({ id }) => id).join();

function Explorer({ base, selected }) {
  const grown = useStore(expansion);
  const [pointed, onPoint] = useState(undefined);
  const { graph, closeUp } = grown.from === idsOf(base) ? grown : { graph: base };

  async function expand(id) {
    if (graph.nodes.length >= MOST_NODES) return;
    const next = expanded(graph, await call("memory_network", { around: id, limit: NEIGHBOURS }));
    if (next.nodes.length === graph.nodes.length) toast(t("Its nearest memories are all shown"));
    expansion.set({
      from: idsOf(base),
      graph: next,
      closeUp: { ...next.nodes.find((node) => node.id === id) },
    });
  }

  const shared = { graph, base, selected, onPoint, onExpand: (id) => expand(id).catch(toastError) };
  const shown = graph.nodes.filter((node) => !node.retired).length;
  return html`
    <div class="network">
      <${Card} flush>
        <${View} ...${{ ...shared, pointed, closeUp }} onSelect=${(id) => setParams({ id })} />
      <//>
      <${Panel} ...${shared} />
    </div>
    <p class="hint" role="status">
      ${t("Showing {shown} of {total} current memories.", { shown, total: graph.total })}${" "}
      ${t("Drag to turn, scroll to zoom, click to read, and double-click to expand.")}
    </p>
  `;
}

export default function Network({ params }) {
  const size = SIZES.includes(params.size) ? params.size : SIZES[0];
  const text = params.q?.trim() ?? "";
  // The view reports a failure, when it asks for the same.
  useEffect(() => void loadDrawing().catch(() => {}), []);
  const query = useCall(
    "memory_network",
    { query: text, limit: Number(size) },
    // Any new memory would move every node, under the pointer.
    { delay: text ? TYPING_MS : 0, live: false },
  );
  const sizes = SIZES.map((count) => [count, t("Up to {count}", { count: Number(count) })]);
  const blank = html`<${Empty}
    icon="waypoints"
    title=${text ? t("Nothing matches") : t("Nothing is saved here yet")}
  />`;
  return html`
    <${Page}
      title=${t("Network")}
      lead=${t("Memories that mean similar things lie close together.")}
    >
      <div class="row network-tools">
        <${SearchBox}
          label=${t("Search the network")}
          value=${params.q}
          onInput=${(q) => setParams({ q, id: "" }, { replace: true })}
        />
        <${Select}
          label=${t("How many to show")}
          options=${sizes}
          value=${size}
          disabled=${Boolean(text)}
          onChange=${(chosen) => setParams({ size: chosen })}
        />
      </div>
      <${Loaded} query=${query}>
        ${(base) => (base.nodes.length ? html`<${Explorer} base=${base} selected=${params.id} />` : blank)}
      <//>
    <//>
  `;
}
