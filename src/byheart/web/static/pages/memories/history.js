import { useState } from "preact/hooks";
import { useCall } from "../../lib/api.js";
import { dateTime } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { fieldNames, memoryTypes } from "../../lib/labels.js";
import { href } from "../../lib/router.js";
import { canWrite } from "../../lib/session.js";
import { Diff } from "../../ui/diff.js";
import { Button, Loaded, Pager } from "../../ui/index.js";
import { MemoryLink } from "../../ui/memory.js";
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
  retagged: t("Edited"),
  withdrawn: t("Undone"),
  supersedes: t("Supersedes"),
  "superseded others": t("Supersedes"),
  "superseded by": t("Superseded"),
  "merged from": t("Merged from"),
});

function Heading({ change }) {
  const [, name = t("Changed")] =
    Object.entries(headings()).find(([start]) => change.startsWith(start)) ?? [];
  const others = change.match(/\bm_\w{12}\b/g) ?? [];
  return html`<span class="row">
    <strong>${name}</strong>
    ${change.endsWith("consolidation") && t("Consolidation")}
    ${others.map((id) => html`<${MemoryLink} id=${id} />`)}
  </span>`;
}

/** The fields other than the text that a change touched, as they were and became. */
function Values({ values }) {
  function spelled(field, value) {
    if (typeof value === "boolean") return value ? t("Pinned") : t("Unpinned");
    return field === "type" ? memoryTypes()[value] : [value ?? []].flat().join(", ") || "–";
  }
  return Object.entries(values).map(
    ([field, [before, after]]) =>
      html`<p class="prose hint">
        ${`${fieldNames()[field]}: ${spelled(field, before)} → ${spelled(field, after)}`}
      </p>`,
  );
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
  const entry = ({ at, id, change, content, before, values, is_next_undo: isNextUndo }) => html`
    <li class="stack tight">
      <div class="row apart hint">
        <${Heading} change=${change} />
        <time datetime=${at}>${dateTime(at)}</time>
      </div>
      ${content !== null && (before ? html`<${Diff} before=${before} after=${content} />` : html`<p class="prose">${content}</p>`)}
      ${!change.endsWith("pinned") && html`<${Values} values=${values} />`}
      <div class="row">
        ${id !== memory.id && html`<a href=${href("memories", { id })}>${t("Open this version")}</a>`}
        ${isNextUndo && canWrite() && html`<${Button} small icon="undo-2" onClick=${() => undo({ id, at })}>${t("Undo this change")}<//>`}
      </div>
    </li>
  `;
  return html`
    <ol class="timeline">
      ${withEarlierText(events)
        .slice(offset, offset + PAGE)
        .map(entry)}
    </ol>
    <${Pager} offset=${offset} size=${PAGE} total=${events.length} onChange=${setOffset} />
  `;
}

export const History = ({ memory }) => html`
  <${Loaded} query=${useCall("history", { id: memory.id })}>
    ${({ events }) => html`<${Events} memory=${memory} events=${events} />`}
  <//>
`;
