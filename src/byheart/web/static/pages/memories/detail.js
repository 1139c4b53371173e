import { useCall } from "../../lib/api.js";
import { dateTime, number, percent } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { memoryTypes } from "../../lib/labels.js";
import { href, setParams } from "../../lib/router.js";
import { canWrite } from "../../lib/session.js";
import { Badge, Button, Facts, Loaded, Note, Segmented, Time } from "../../ui/index.js";
import {
  Marks,
  Passage,
  Prose,
  Remark,
  TagLink,
  hasMark,
  remarks,
  teamFile,
} from "../../ui/memory.js";
import { Panel } from "../../ui/split.js";
import * as actions from "./actions.js";
import { History } from "./history.js";
import { Rivals } from "./rivals.js";
import { editTriggers } from "./triggers.js";
import { Why } from "./why.js";

function Actions({ memory }) {
  const button = (action, text, { icon }) =>
    html`<${Button} key=${action.name} small icon=${icon} onClick=${() => action(memory)}
      >${text}<//
    >`;

  const isCurrent = !hasMark(memory, "superseded");
  return html`
    <div class="row">
      ${hasMark(memory, "stale") && button(actions.confirm, t("Still true"), { icon: "check" })}
      ${button(actions.edit, t("Edit"), { icon: "pencil" })}
      ${isCurrent && button(actions.pin, memory.pinned ? t("Unpin") : t("Pin"), { icon: memory.pinned ? "pin-off" : "pin" })}
      ${isCurrent && button(actions.supersede, t("Supersede"), { icon: "replace" })}
      ${isCurrent && memory.form === "note" && button(editTriggers, t("Triggers"), { icon: "send" })}
      ${
        hasMark(memory, "archived")
          ? button(actions.restore, t("Restore"), { icon: "archive-arrow-up" })
          : button(actions.archive, t("Move to archive"), { icon: "archive" })
      }
      <${Button}
        small
        kind="quiet warns"
        icon="trash"
        label=${t("Forget")}
        onClick=${() => actions.forget(memory)}
      />
    </div>
  `;
}

const asCode = (lines) =>
  lines.length > 0 && lines.map((line) => html`<p><code>${line}</code></p>`);

function About({ memory }) {
  const { id, tags, session, anchors, created_at: created, updated_at: updated } = memory;
  const facts = [
    [
      t("Tags"),
      tags.length > 0 &&
        html`<span class="row">${tags.map((name) => html`<${TagLink} name=${name} />`)}</span>`,
    ],
    [t("Saved"), dateTime(created)],
    [t("Changed"), updated !== created && dateTime(updated)],
    [t("Importance"), percent(memory.importance)],
    [
      t("Session"),
      session && html`<a href=${href("sessions", { id: session })}><code>${session}</code></a>`,
    ],
    [t("Tied to code"), asCode(anchors)],
    [t("Guards"), asCode(memory.guards)],
    [t("Triggers"), asCode(memory.triggers)],
    [t("Triggers from its text"), asCode(memory.quoted)],
    [t("Only in the folder"), memory.subtree && asCode([memory.subtree])],
    [
      t("Deliveries"),
      !teamFile(memory) &&
        html`<a href=${href("deliveries", { memory: id })}>${t("See where it went")}</a>`,
    ],
    [t("Id"), html`<code>${id}</code>`],
  ];
  return html`<${Facts} items=${facts} />`;
}

function Use({ id }) {
  const link = (other) => html`
    <li>
      <a class="plain" href=${href("memories", { id: other.id })}
        ><${Passage} clamp memory=${other} /><${Marks} memory=${other}
      /></a>
    </li>
  `;
  return html`<${Loaded} query=${useCall("memory_strength", { id })}>
    ${({ strength, uses, used_at: usedAt, links }) => html`
      <${Facts}
        items=${[
          [t("Strength"), percent(strength)],
          [t("Times used"), number(uses)],
          [t("Last used"), usedAt && html`<${Time} at=${usedAt} />`],
        ]}
      />
      ${
        links.length > 0 &&
        html`<h3>${t("Linked memories")}</h3>
          <ul class="stack tight">
            ${links.map(link)}
          </ul>`
      }
    `}
  <//>`;
}

function More({ memory, tab }) {
  const views = {
    "": html`<${About} memory=${memory} />`,
    history: html`<${History} memory=${memory} />`,
    use: html`<${Use} id=${memory.id} />`,
  };
  const shown = Object.hasOwn(views, tab) ? tab : "";
  return html`
    <${Segmented}
      label=${t("More on this memory")}
      options=${{ "": t("Details"), history: t("History"), use: t("Use and links") }}
      value=${shown}
      onChange=${(next) => setParams({ tab: next }, { replace: true })}
    />
    ${views[shown]}
  `;
}

const TeamFile = ({ memory }) => html`
  <${Note}>
    ${t("To change this team note, edit {file} and commit it.", { file: html`<code>${teamFile(memory)}</code>` })}
  <//>
  <${About} memory=${memory} />
`;

function Memory({ memory, tab, hit }) {
  const isTeams = Boolean(teamFile(memory));
  // Rivals are shown in full below.
  const said = remarks(memory).filter((one) => !one.startsWith("in conflict with an edit"));
  return html`
    <div class="row">
      <${Badge}>${memoryTypes()[memory.memory_type]}<//><${Marks} memory=${memory} />
    </div>
    <div class="reading stack tight">
      ${memory.title && html`<h3>${memory.title}</h3>`}
      <${Prose} text=${memory.content} words=${hit?.matched_words} />
    </div>
    ${said.map((remark) => html`<${Note} tone="warn"><${Remark} mark=${remark} /><//>`)}
    ${memory.conflict && html`<${Rivals} ...${memory.conflict} />`}
    ${canWrite() && !isTeams && html`<${Actions} memory=${memory} />`}
    ${hit && html`<${Why} hit=${hit} />`}
    <hr />
    <${isTeams ? TeamFile : More} memory=${memory} tab=${tab} />
  `;
}

export function Detail({ id, tab, hit }) {
  const query = useCall("show", { id });
  return html`
    <${Panel} title=${t("Memory")}>
      <${Loaded} query=${query}
        >${(memory) => html`<${Memory} memory=${memory} tab=${tab} hit=${hit} />`}<//
      >
    <//>
  `;
}
