// The edits that other machines made to the same fields, and the choice among them.
import { html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { fieldNames } from "../../lib/labels.js";
import { canWrite } from "../../lib/session.js";
import { Diff } from "../../ui/diff.js";
import { Button, Note, act } from "../../ui/index.js";

const spelled = (value) =>
  value === null ? "" : typeof value === "string" ? value : JSON.stringify(value);

export function Rivals({ id, current, rivals }) {
  const choice = (take, text) =>
    canWrite() &&
    html`<div class="row">
      <${Button}
        small
        onClick=${() => act("resolve_conflict", { id, take }, { done: t("Memory saved") })}
        >${text}<//
      >
    </div>`;
  const rival = (_, place) => html`
    <li class="inset stack tight">
      ${Object.entries(rivals)
        .filter(([, values]) => place < values.length)
        .map(
          ([name, values]) => html`
            <span class="eyebrow">${new Map(Object.entries(fieldNames())).get(name) ?? name}</span>
            <${Diff} before=${spelled(current[name])} after=${spelled(values[place])} />
          `,
        )}
      ${choice(place + 1, t("Take this version"))}
    </li>
  `;
  const length = Math.max(...Object.values(rivals).map((values) => values.length));
  return html`
    <${Note} tone="warn">${t("Another machine edited this differently. Choose a version.")}<//>
    <ul class="stack tight">
      ${Array.from({ length }, rival)}
    </ul>
    ${choice(0, t("Keep the current version"))}
  `;
}
