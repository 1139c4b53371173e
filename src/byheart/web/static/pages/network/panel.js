// Beside the canvas: the same memories as a list, or the selected one with its neighbours.
import { useEffect, useRef, useState } from "preact/hooks";
import { useCall } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { arrowKeys } from "../../lib/keys.js";
import { memoryTypes } from "../../lib/labels.js";
import { href, hrefWith } from "../../lib/router.js";
import { typeColour } from "../../ui/charts.js";
import { Badge, Button, Loaded, Pager, Time } from "../../ui/index.js";
import { Marks } from "../../ui/memory.js";
import { MOST_NODES, neighboursOf } from "./graph.js";
import { Dot } from "./view.js";

const PAGE = 50;

function relation({ id, edge }) {
  if (edge.kind === "similar") return t("Similar");
  if (edge.kind === "linked") return t("Linked");
  return edge.source === id ? t("Supersedes this one") : t("Superseded by this one");
}

function Nodes({ nodes, onPoint }) {
  const types = memoryTypes();
  const item = (node) => html`
    <li key=${node.id}>
      <a
        class="plain"
        data-item
        href=${hrefWith({ id: node.id })}
        onPointerEnter=${() => onPoint(node.id)}
        onPointerLeave=${() => onPoint(undefined)}
        onFocus=${() => onPoint(node.id)}
        onBlur=${() => onPoint(undefined)}
      >
        <${Dot} colour=${node.retired ? "--line-strong" : typeColour(node.memory_type)} />
        <span>
          <span class="clamp">${node.label}</span>
          <span class="hint">${node.edge ? relation(node) : types[node.memory_type]}</span>${" "}
          ${node.stale && html`<${Badge} tone="warn">${t("Stale")}<//>`}
        </span>
      </a>
    </li>
  `;
  return html`<ul class="nodes" onKeyDown=${arrowKeys}>
    ${nodes.map(item)}
  </ul>`;
}

function Listing({ graph, offset, onTurn, onPoint }) {
  return html`
    <div class="panel-body" key=${offset}>
      <${Nodes} nodes=${graph.nodes.slice(offset, offset + PAGE)} onPoint=${onPoint} />
    </div>
    <${Pager} offset=${offset} size=${PAGE} total=${graph.nodes.length} onChange=${onTurn} />
  `;
}

function Reading({ graph, id, onPoint, onExpand }) {
  const neighbours = neighboursOf(graph, id);
  const memory = (note) => html`
    <div class="row hint">
      <${Badge}>${memoryTypes()[note.memory_type]}<//><${Time} at=${note.created_at} /><${Marks}
        memory=${note}
      />
    </div>
    ${note.title && html`<h3>${note.title}</h3>`}
    <p class="prose clamp">${note.content.slice(0, 2000)}</p>
    <div class="row">
      <${Button}
        kind="primary"
        small
        icon="waypoints"
        disabled=${graph.nodes.length >= MOST_NODES}
        onClick=${() => onExpand(id)}
        >${t("Expand")}<//
      >
      <${Button} small href=${href("memories", { id })}>${t("Read in full")}<//>
    </div>
  `;
  return html`
    <div class="panel-body" key=${id}>
      <div class="reading"><${Loaded} query=${useCall("show", { id })}>${memory}<//></div>
      ${neighbours.length > 0 && html`<h3 class="hint">${t("Connected memories")}</h3>`}
      <${Nodes} nodes=${neighbours} onPoint=${onPoint} />
    </div>
  `;
}

export function Panel({ base, selected, ...more }) {
  const [offset, setOffset] = useState(0);
  const [heading, shown] = [useRef(null), useRef(selected)];
  useEffect(() => setOffset(0), [base]);
  useEffect(() => {
    // The link that had the focus is gone.
    if (shown.current !== selected && document.activeElement === document.body) {
      heading.current.focus({ preventScroll: true });
    }
    shown.current = selected;
    more.onPoint(undefined);
  }, [selected]);
  return html`
    <section class="card flush panel">
      <header class="card-head">
        <h2 ref=${heading} tabindex="-1">
          ${selected ? t("Selected memory") : t("Memories shown")}
        </h2>
        ${selected && html`<${Button} kind="quiet" small icon="x" label=${t("Back to the list")} href=${hrefWith({ id: "" })} />`}
      </header>
      ${
        selected
          ? html`<${Reading} id=${selected} ...${more} />`
          : html`<${Listing} offset=${offset} onTurn=${setOffset} ...${more} />`
      }
    </section>
  `;
}
