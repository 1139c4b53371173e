import { useState } from "preact/hooks";
import { useCall } from "../../lib/api.js";
import { dateTime } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { canWrite } from "../../lib/session.js";
import { Diff } from "../../ui/diff.js";
import { Button, Loaded, Pager } from "../../ui/index.js";
import { MemoryLink, withMemoryLinks } from "../../ui/memory.js";
import { undo } from "./actions.js";

const PAGE = 10;

/** The server says what happened in English, starting with one of these. */
const headings = () => ({
  created: t("Saved"),
  edited: t("Edited"),
  repeated: t("Said again"),
  confirmed: t("Confirmed"),
  pinned: t("Pinned"),
  unpinned: t("Unpinned"),
  archived: t("Archived"),
  restored: t("Restored"),
  undone: t("Undone"),
  supersedes: t("Supersedes"),
  "merged from": t("Merged from"),
});

function Heading({ change }) {
  const [start = "", name] =
    Object.entries(headings()).find(([word]) => change.startsWith(word)) ?? [];
  return html`<span><strong>${name}</strong>${withMemoryLinks(change.slice(start.length))}</span>`;
}

/** Newest first, each with the text that it replaced: its own, or that of the note before it. */
function withEarlierText(events) {
  const texts = new Map();
  const compared = events.map((event) => {
    const replaced = [...texts.keys()].find((id) => event.change.includes(id));
    const before = texts.get(event.id) ?? texts.get(replaced);
    if (event.content !== null) texts.set(event.id, event.content);
    return { ...event, before };
  });
  return compared.reverse();
}

function Events({ memory, events }) {
  const [offset, setOffset] = useState(0);
  const entry = ({ at, id, change, content, before }) => html`
    <li class="stack tight">
      <div class="row apart hint">
        <span class="row"
          ><${Heading}
            change=${change}
          />${id !== memory.id && html`<${MemoryLink} id=${id} />`}</span
        >
        <time datetime=${at}>${dateTime(at)}</time>
      </div>
      ${content !== null && (before ? html`<${Diff} before=${before} after=${content} />` : html`<p class="prose">${content}</p>`)}
    </li>
  `;
  return html`
    <ol class="timeline">
      ${withEarlierText(events)
        .slice(offset, offset + PAGE)
        .map(entry)}
    </ol>
    <${Pager} offset=${offset} size=${PAGE} total=${events.length} onChange=${setOffset} />
    ${
      canWrite() &&
      events.length > 1 &&
      html`<div class="row">
        <${Button} small icon="undo-2" onClick=${() => undo(memory)}
          >${t("Undo the last change")}<//
        >
      </div>`
    }
  `;
}

export const History = ({ memory }) => html`
  <${Loaded} query=${useCall("history", { id: memory.id })}>
    ${({ events }) => html`<${Events} memory=${memory} events=${events} />`}
  <//>
`;
