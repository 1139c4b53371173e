import { useCall } from "../lib/api.js";
import { number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { arrowKeys } from "../lib/keys.js";
import { href, offsetOf, setParams } from "../lib/router.js";
import { describeCode } from "../lib/server_messages.js";
import { canWrite } from "../lib/session.js";
import {
  Badge,
  Button,
  Command,
  Empty,
  Field,
  Loaded,
  Note,
  Page,
  Pager,
  Segmented,
  act,
  showEdit,
} from "../ui/index.js";
import { Byline, Passage, Prose, nameOf } from "../ui/memory.js";
import { archive, confirm, edit, forget, undoing } from "./memories/actions.js";

const PAGE = 15;
export const COMPARED = 200;
/** Not within quoted code. */
const BETWEEN_REMARKS = /; (?=(?:[^`]*`[^`]*`)*[^`]*$)/;

const kinds = () => ({
  proposed: {
    tone: "info",
    name: t("Proposed"),
    why: t("An agent suggests sharing this with the team."),
  },
  stale: { tone: "warn", name: t("Stale"), why: t("The code that this cites has changed.") },
  conflict: {
    tone: "bad",
    name: t("Disagreeing"),
    why: t("These two seem to contradict each other."),
  },
  duplicate: { tone: "accent", name: t("Alike"), why: t("These two say much the same.") },
  unused: { name: t("Unused"), why: t("No agent has needed this for half a year or more.") },
});

const keep = (kept, other) =>
  act(
    "supersede",
    { ids: [other.id], by: kept.id },
    { done: t("Superseded “{name}”", { name: nameOf(other) }), undo: undoing },
  );

const decline = ({ id }) => act("decline_proposal", { id }, { done: t("Kept to yourself") });

function merge(memories) {
  const joined = memories.map(({ content }) => content).join("\n\n");
  showEdit({
    title: t("Merge into one memory"),
    submit: t("Merge"),
    wide: true,
    body: html`<${Field}
      label=${t("Text")}
      name="content"
      rows="8"
      defaultValue=${joined}
      hint=${t("The two stay as dated history.")}
      required
    />`,
    always: true,
    seen: Object.fromEntries(memories.map(({ id, content }) => [id, content])),
    save: (_, seen, { content }) =>
      act(
        "merge",
        { ids: Object.keys(seen), content, seen },
        { done: t("Merged into “{name}”", { name: nameOf({ content }) }), undo: undoing },
      ),
  });
}

function Choices({ kind, memories }) {
  const [first, second] = memories;
  const button = (text, onClick, more) =>
    html`<${Button} small onClick=${onClick} ...${more}>${text}<//>`;
  if (kind === "proposed") {
    return [
      html`<span class="hint">${t("To share it, run this in the project:")}</span>`,
      html`<${Command} text="byheart share ${first.id}" />`,
      button(t("Keep it to myself"), () => decline(first)),
    ];
  }
  if (second) {
    return [
      button(t("Keep the newer"), () => keep(first, second)),
      button(t("Keep the older"), () => keep(second, first)),
      button(t("Both are true"), () => confirm(first, [second])),
      button(t("Merge"), () => merge(memories), { icon: "git-merge" }),
    ];
  }
  return [
    button(t("Still true"), () => confirm(first), { icon: "check" }),
    button(t("Edit"), () => edit(first), { icon: "pencil" }),
    button(t("Move to archive"), () => archive(first), { icon: "archive" }),
    button(t("Forget"), () => forget(first), { icon: "trash", kind: "quiet warns" }),
  ];
}

function Concern({ kind, reason, memories, guards, triggers }) {
  const { tone, name, why } = kinds()[kind];
  const ages = memories.length > 1 ? [t("Newer"), t("Older")] : [];
  const quoted = (memory, place) => html`
    <a class="inset quote stack tight" data-item href=${href("memories", { id: memory.id })}>
      ${ages[place] && html`<span class="eyebrow">${ages[place]}</span>`}
      <${Passage} memory=${memory} />
      ${guards[memory.id].map((guard) => html`<p class="hint">${t("Guards")}: <code>${guard}</code></p>`)}
      ${triggers[memory.id].map((trigger) => html`<p class="hint">${t("Triggers")}: <code>${trigger}</code></p>`)}
      <${Byline} memory=${memory} />
    </a>
  `;
  return html`
    <li class="card stack concern">
      <div class="row"><${Badge} tone=${tone}>${name}<//><span class="muted">${why}</span></div>
      <div class="grid">${memories.map(quoted)}</div>
      ${kind === "stale" && html`<div class="hint">${reason.split(BETWEEN_REMARKS).map((remark) => html`<${Prose} text=${describeCode(remark)} />`)}</div>`}
      ${canWrite() && html`<div class="row"><${Choices} kind=${kind} memories=${memories} /></div>`}
    </li>
  `;
}

function Queue({ params, items, total, offset, counts, compared, notes, has_checkout }) {
  const counted = (name, count) => html`${name}<span class="count">${number(count)}</span>`;
  const choices = Object.entries(kinds())
    .filter(([kind]) => kind !== "stale" || counts.stale || params.kind === kind)
    .map(([kind, { name }]) => [kind, counts[kind] ? counted(name, counts[kind]) : name]);
  const compareAll = html`<${Button} small onClick=${() => setParams({ all: 1 })}
    >${t("Compare all")}<//
  >`;
  const keyOf = ({ kind, memories }) => [kind, ...memories.map(({ id }) => id)].join();
  return html` ${
      (total > 0 || params.kind) &&
      html`<${Segmented}
        label=${t("Kind")}
        options=${[["", t("All")], ...choices]}
        value=${params.kind ?? ""}
        onChange=${(kind) => setParams({ kind, offset: "" })}
      />`
    }
    ${
      compared > 0 &&
      compared < notes &&
      html`<${Note} action=${compareAll}>
        ${t("The newest {compared} of {total} memories were compared with each other. Comparing all takes longer.", { compared, total: notes })}
      <//>`
    }
    ${
      total
        ? html`<ul class="stack" onKeyDown=${arrowKeys}>
            ${items.map((item) => html`<${Concern} key=${keyOf(item)} ...${item} />`)}
          </ul>`
        : html`<${Empty}
            icon="check"
            title=${params.kind ? t("Nothing of this kind") : t("Nothing to review")}
            >${t("Memories come here when they disagree, repeat each other or go unused.")}<//
          >`
    }
    <${Pager} offset=${offset} size=${PAGE} total=${total} />
    ${
      !has_checkout &&
      html`<p class="hint">
        ${t("To check memories against the code too, run {command} in the project.", { command: html`<code>byheart review</code>` })}
      </p>`
    }`;
}

export default function Review({ params }) {
  const window = params.all ? undefined : COMPARED;
  const query = useCall("review_queue", {
    kinds: params.kind && [params.kind],
    window,
    limit: PAGE,
    offset: offsetOf(params),
  });
  // An answer counts only the kinds that were asked for.
  const others = useCall("review_queue", params.kind ? { window, limit: 1 } : null).data?.counts;
  return html`
    <${Page}
      title=${t("Review")}
      lead=${t("Memories that may no longer hold. Nothing changes until you decide.")}
    >
      <${Loaded} query=${query}
        >${(data) => html`<${Queue} params=${params} ...${data} counts=${{ ...others, ...data.counts }} />`}<//
      >
    <//>
  `;
}
