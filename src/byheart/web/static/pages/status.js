import { useCall } from "../lib/api.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { offsetOf } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import {
  Button,
  Card,
  Checkbox,
  Empty,
  Field,
  Loaded,
  Note,
  Page,
  Pager,
  Time,
  act,
  showEdit,
} from "../ui/index.js";
import { Prose } from "../ui/memory.js";

const PAGE = 10;

const lines = () => ({ current_task: t("Current task"), next_step: t("Next step") });
const lists = () => ({
  progress: t("Progress"),
  recent_changes: t("Recent changes"),
  pending: t("Still to do"),
});

const save = ({ worktree }, state, seen) =>
  act("edit_status", { worktree, ...state, seen }, { done: t("Status saved") });

function fieldsOf(status) {
  const names = [...Object.keys({ ...lines(), ...lists() }), "is_blocked", "block_reason"];
  return Object.fromEntries(names.map((name) => [name, status[name]]));
}

function edit(status) {
  const line = ([name, label]) =>
    html`<${Field} label=${label} name=${name} defaultValue=${status[name]} autocomplete="off" />`;
  const list = ([name, label]) =>
    html`<${Field} label=${label} name=${name} rows="3" defaultValue=${status[name].join("\n")} />`;
  showEdit({
    title: t("Edit the status"),
    seen: fieldsOf(status),
    wide: true,
    body: html`
      ${Object.entries(lines()).map(line)} ${Object.entries(lists()).map(list)}
      <${Checkbox}
        name="is_blocked"
        label=${t("The work is blocked")}
        defaultChecked=${status.is_blocked}
      />
      ${line(["block_reason", t("Why it is blocked")])}
    `,
    save(state, seen) {
      for (const name of Object.keys(lists()))
        if (name in state) state[name] = state[name].split("\n").filter(Boolean);
      if ("is_blocked" in state) state.is_blocked = Boolean(state.is_blocked);
      return save(status, state, seen);
    },
  });
}

function Worktree({ status }) {
  const unblock = () => save(status, { is_blocked: false }, fieldsOf(status));
  const parts = (labels, show) =>
    Object.entries(labels)
      .filter(([name]) => status[name].length)
      .map(
        ([name, label]) =>
          html`<div class="stack tight">
            <h3 class="eyebrow">${label}</h3>
            ${show(status[name])}
          </div>`,
      );
  const line = (text) => html`<div class="reading"><${Prose} text=${text} /></div>`;
  const list = (texts) =>
    html`<ul class="bullets">
      ${texts.map((text) => html`<li><${Prose} text=${text} /></li>`)}
    </ul>`;
  return html`
    <${Card}
      title=${status.folder_name || t("Outside a worktree")}
      lead=${t("Updated {when}", { when: html`<${Time} at=${status.updated_at} />` })}
      actions=${canWrite() && html`<${Button} small icon="pencil" onClick=${() => edit(status)}>${t("Edit")}<//>`}
    >
      <div class="stack status">
        ${
          status.is_blocked &&
          html`<${Note}
            tone="warn"
            action=${canWrite() && html`<${Button} small onClick=${unblock}>${t("Unblock")}<//>`}
          >
            ${status.block_reason ? t("Blocked: {reason}", { reason: status.block_reason }) : t("The work is blocked")}
          <//>`
        }
        <div class="grid">${parts(lines(), line)}</div>
        <div class="grid">${parts(lists(), list)}</div>
      </div>
    <//>
  `;
}

export default function Status({ params }) {
  const offset = offsetOf(params);
  const query = useCall("list_statuses", { limit: PAGE, offset });
  const cards = ({ statuses, total }) =>
    total
      ? html`${statuses.map((status) => html`<${Worktree} key=${status.worktree} status=${status} />`)}<${Pager}
            offset=${offset}
            size=${PAGE}
            total=${total}
          />`
      : html`<${Empty} icon="flag" title=${t("No status yet")}
          >${t("An agent saves one when it pauses or is blocked, so that the next can carry on.")}<//
        >`;
  return html`
    <${Page} title=${t("Status")} lead=${t("Where the work stands in each worktree.")}>
      <${Loaded} query=${query}>${cards}<//>
    <//>
  `;
}
