// The parts of a delivery, in the journal and in a session.
import { percent } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { deliveryReasons } from "../lib/labels.js";
import { href } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import { act } from "./act.js";
import { Button } from "./button.js";
import { Badge } from "./data.js";
import { showForm } from "./dialogs.js";
import { Prose, nameOf } from "./memory.js";

const LOOKS = {
  prompt: { tone: "accent" },
  guard: { tone: "warn", icon: "shield" },
  fix: { tone: "good" },
  captured: { tone: "good" },
};

/** The id, date and marks with which a line starts. */
const LEAD = /^- (?:[mt]_\w+ )?(?:\d{4}-\d\d-\d\d )?(?:\[(?:project|all projects)[^\]]*\] )?/;

const wordsOf = ({ told }) => told?.replace(LEAD, "");

/** What the agent got, as it read then. */
export function What({ delivery }) {
  const { id, reason, text, stale, edited, is_work: isWork } = delivery;
  const words = wordsOf(delivery);
  // A line on earlier work starts with its files, which leave no room for what it was.
  const title = words && text && ["work", "reverted"].includes(reason);
  const shown = html`
    ${title && html`<strong class="clamp">${text}</strong>`}
    ${words ? html`<${Prose} clamp text=${words} />` : html`<p class="muted">${t("The text was erased, or was not kept.")}</p>`}
    ${!words && text && html`<p class="hint clamp">${t("Today it reads: {text}", { text })}</p>`}
    ${edited && html`<${Badge} tone="info">${t("Edited since")}<//>`}
    ${stale && html`<${Badge} tone="warn">${t("Stale")}<//>`}
  `;
  if (text === null) return html`<div>${shown}</div>`;
  const address = href(isWork ? "sessions" : "memories", { id });
  return html`<a class="plain" data-item href=${address}>${shown}</a>`;
}

export const Why = ({ delivery: { reason, confidence, triggers } }) => html`
  <div class="byline">
    <${Badge} ...${LOOKS[reason]}>${deliveryReasons()[reason] ?? reason}<//>
    ${confidence !== null && html`<span>${percent(confidence)}</span>`}
    ${triggers && triggers.split("\n").map((trigger) => html`<code>${trigger}</code>`)}
  </div>
`;

function dismiss(delivery) {
  const { number, reason, text, id } = delivery;
  const name = nameOf({ content: wordsOf(delivery) ?? text ?? id });
  const done = t("“{name}” will not arrive for this reason again", { name });
  const undo = () => ["dismiss_delivery", { number, undo: true }];
  const run = () => act("dismiss_delivery", { number }, { done, undo });
  if (reason !== "guard") return run();
  showForm({
    title: t("Not relevant here"),
    body: t("“{name}” will no longer stop such a call in this project.", { name }),
    submit: t("Stop guarding"),
    danger: true,
    run,
  });
}

export function Dismiss({ delivery }) {
  const { number, reason, dismissed } = delivery;
  // The notice of a captured rule comes only once.
  if (reason === "captured" || !canWrite()) return null;
  if (!dismissed) {
    return html`<${Button} small kind="quiet" icon="bell-off" onClick=${() => dismiss(delivery)}
      >${t("Not relevant here")}<//
    >`;
  }
  const allow = () => act("dismiss_delivery", { number, undo: true }, { done: t("Undone") });
  return html`<${Button} small icon="bell" onClick=${allow}>${t("Deliver it again")}<//>`;
}
