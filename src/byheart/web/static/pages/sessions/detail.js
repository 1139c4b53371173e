// One session, turn by turn, or one commit.
import { useRef, useState } from "preact/hooks";
import { call, useCall } from "../../lib/api.js";
import { dateTime } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { t, tn } from "../../lib/i18n.js";
import { deliveryReasons } from "../../lib/labels.js";
import { href, hrefWith, setParams } from "../../lib/router.js";
import { canWrite } from "../../lib/session.js";
import { Dismiss, What, Why } from "../../ui/delivery.js";
import { Button, Facts, Field, Loaded, Pager, Time, act, showForm, toast } from "../../ui/index.js";
import { Marks, Prose, nameOf } from "../../ui/memory.js";
import { Panel } from "../../ui/split.js";
import { savedMessage } from "../memories/actions.js";

const TURNS = 10;
const OPEN_UP_TO = 3;
const LISTED_FILES = 30;
const FOLDED_CHARACTERS = 500;
/** One that was cut short ends with the text. */
const CODE_BLOCK = /(?<=^|\n) *```[^`\n]*\n(.*?)(?:\n *```|$)/s;

function Files({ paths }) {
  const hidden = paths.length - LISTED_FILES;
  const link = (file) =>
    html`<a href=${hrefWith({ file, offset: "", id: "" })}><code>${file}</code></a>`;
  return html`<div class="byline">
    ${paths.slice(0, LISTED_FILES).map(link)} ${hidden > 0 && t("+{count}", { count: hidden })}
  </div>`;
}

const memoryLine = (memory) =>
  html`<li>
    <a class="plain" href=${href("memories", { id: memory.id })}
      ><${Prose} clamp text=${memory.passage} /><${Marks} memory=${memory}
    /></a>
  </li>`;

const Memories = ({ memories }) =>
  html`<ul class="stack tight">
    ${memories.map(memoryLine)}
  </ul>`;

/** One answer of a hook. A long one, such as a briefing, starts folded. */
function Told({ told: { deliveries, text, tokens, stopped, subagent } }) {
  const line = (delivery) =>
    html`<li key=${delivery.number}>
      <${What} delivery=${delivery} />
      <div class="row apart">
        <${Why} delivery=${delivery} /><${Dismiss} delivery=${delivery} />
      </div>
    </li>`;
  const count = deliveries.length;
  const isOpen = count > 0 && count <= OPEN_UP_TO;
  const reasons = new Set(deliveries.map(({ reason }) => deliveryReasons()[reason]));
  return html`
    <details class="told" open=${isOpen}>
      <summary>
        <strong>${stopped ? t("byheart stopped a call") : t("byheart told the agent")}</strong>
        ${count > 0 && html`<span>${tn("{count} item", "{count} items", count)}</span>`}
        ${!isOpen && [...reasons].map((reason) => html`<span>${reason}</span>`)}
        ${tokens !== null && html`<span>${t("About {count} tokens", { count: tokens })}</span>`}
        ${subagent && html`<span>${t("Subagent {id}", { id: subagent.slice(0, 8) })}</span>`}
      </summary>
      ${
        count > 0 &&
        html`<ul class="stack">
          ${deliveries.map(line)}
        </ul>`
      }
      ${
        text
          ? html`<details open=${!count}>
              <summary>${t("The exact text")}</summary>
              <pre>${text}</pre>
            </details>`
          : html`<p class="hint">${t("The text was erased, or was not kept.")}</p>`
      }
    </details>
  `;
}

const toldBlock = (told) => html`<${Told} key="${told.at} ${told.subagent}" told=${told} />`;

/** Agents answer in Markdown. Of that, blocks of code and bold words are set as such. */
const Markdown = ({ text }) =>
  text.split(CODE_BLOCK).map((part, place) => {
    if (place % 2) return html`<pre class="prose">${part.trimEnd()}</pre>`;
    return part.trim() && html`<${Prose} bold text=${part.trim()} />`;
  });

function LongText({ text }) {
  const [isWhole, setWhole] = useState(false);
  if (isWhole || text.length <= FOLDED_CHARACTERS) return html`<${Markdown} text=${text} />`;
  const opening = text
    .slice(0, FOLDED_CHARACTERS)
    .replace(/\s+\S{0,80}$/, "")
    .toWellFormed();
  return html`<${Markdown} text="${opening} …" />
    <div><${Button} small kind="quiet" onClick=${() => setWhole(true)}>${t("Show all")}<//></div>`;
}

const saveAsNote = (content, session) =>
  showForm({
    title: t("Save as a note"),
    submit: t("Save"),
    wide: true,
    body: html`<${Field}
      label=${t("Text")}
      name="content"
      rows="5"
      defaultValue=${content}
      hint=${t("To start from another line, select it in the turn first.")}
      required
    />`,
    run: (note) => act("remember", { ...note, session }, { done: savedMessage(note) }),
  });

/** `next` is the id to show afterwards. */
function confirmForgetting({ name, effect, ids, notes = [], next }) {
  const done = t("Forgot “{name}”", { name });
  showForm({
    title: t("Forget “{name}”?", { name }),
    submit: t("Forget"),
    danger: true,
    body: html`<p>${effect}</p>
      ${
        notes.length > 0 &&
        html`<p>${t("These notes were taken from it, and are erased too:")}</p>
          <${Memories} memories=${notes} />`
      }`,
    async run() {
      await act("forget", { memory_ids: ids }, { done });
      setParams({ id: next });
    },
  });
}

async function forgetCaptured(id, content, next) {
  const { ids, notes } = await call("preview_forget_session", { id });
  if (!ids.length) return toast(t("This no longer exists. It may have been erased elsewhere."));
  const effect = t(
    "What was captured of it is erased for good. Notes that you or an agent saved stay.",
  );
  confirmForgetting({ name: nameOf({ content }), effect, ids, notes, next });
}

function Turn({ turn, entry }) {
  const { id, at, request, answers, outcome, edited, told, saved_meanwhile: saved } = turn;
  const element = useRef(null);
  function chosenLine() {
    const selection = getSelection();
    const isHere = element.current.contains(selection.anchorNode);
    return (isHere && String(selection).trim()) || outcome || request;
  }
  const forget = () => forgetCaptured(id, request, entry.turns > 1 ? entry.id : "");
  return html`
    <li ref=${element} class="turn stack tight">
      <div class="inset stack tight"><${LongText} text=${request} /></div>
      ${told.map(toldBlock)} ${answers.map((text) => html`<${LongText} text=${text} />`)}
      ${edited.length > 0 && html`<${Files} paths=${edited} />`}
      ${
        saved.length > 0 &&
        html`<p class="hint">${t("Saved during this turn")}</p>
          <${Memories} memories=${saved} />`
      }
      <div class="row apart">
        <span class="hint"><${Time} at=${at} /></span>
        ${
          canWrite() &&
          html`<div class="row">
            <${Button}
              small
              kind="quiet"
              icon="plus"
              onClick=${() => void saveAsNote(chosenLine(), entry.id)}
              >${t("Save as a note")}<//
            >
            <${Button} small kind="quiet" icon="trash" onClick=${forget}
              >${t("Forget this turn")}<//
            >
          </div>`
        }
      </div>
    </li>
  `;
}

const factsOf = ({ kind, at, agents, branches, files, id }) => [
  [kind === "commit" ? t("When") : t("Last active"), dateTime(at)],
  [t("Agent"), agents.join(", ")],
  [t("Branch"), branches.join(", ")],
  [t("Changed files"), files.length > 0 && html`<${Files} paths=${files} />`],
  [t("Id"), html`<code>${id}</code>`],
];

function Commit({ entry, message, made_in: session }) {
  const link = session && html`<a href=${hrefWith({ id: session })}><code>${session}</code></a>`;
  const effect = t("It stays in git. Agents are never told of it again.");
  const forget = () => confirmForgetting({ name: nameOf(entry), effect, ids: [entry.id] });
  return html`
    <${Facts} items=${[...factsOf(entry), [t("Session"), link]]} />
    ${message && html`<${Prose} text=${message} />`}
    ${canWrite() && html`<div><${Button} small icon="trash" onClick=${forget}>${t("Forget")}<//></div>`}
  `;
}

function Session({ entry, merged, told, turns, offset, saved, saved_count: count, onPage }) {
  const { id } = entry;
  const forget = () => forgetCaptured(id, entry.title);
  return html`
    <${Facts} items=${[...factsOf(entry), [t("Merged into it"), merged.join(", ")]]} />
    <div class="row">
      <${Button} small icon="send" href=${href("deliveries", { session: id })}
        >${t("Deliveries")}<//
      >
      ${canWrite() && entry.turns > 0 && html`<${Button} small icon="trash" onClick=${forget}>${t("Forget this session")}<//>`}
    </div>
    ${
      count > 0 &&
      html`<hr />
        <div class="row apart">
          <h3>${tn("{count} memory", "{count} memories", count)}</h3>
          ${saved.some((memory) => memory.session === id) && html`<a href=${href("memories", { session: id, episodes: 1 })}>${t("Browse them")}</a>`}
        </div>
        <${Memories} memories=${saved} />`
    }
    ${(told.length > 0 || turns.length > 0) && html`<hr />`} ${told.map(toldBlock)}
    <ol class="stack">
      ${turns.map((turn) => html`<${Turn} key=${turn.id} turn=${turn} entry=${entry} />`)}
    </ol>
    <${Pager} offset=${offset} size=${TURNS} total=${entry.turns} onChange=${onPage} />
  `;
}

export function Detail({ id }) {
  const [offset, setOffset] = useState();
  const query = useCall("timeline_entry", { id, limit: TURNS, offset });
  const entry = query.data?.entry;
  const View = entry?.kind === "commit" ? Commit : Session;
  return html`
    <${Panel} title=${entry?.title ?? t("Session")}>
      <${Loaded} query=${query}>${(data) => html`<${View} ...${data} onPage=${setOffset} />`}<//>
    <//>
  `;
}
