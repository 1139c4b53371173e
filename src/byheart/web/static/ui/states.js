// What a page shows while it waits, when it fails, and when there is nothing to show.
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { Button } from "./button.js";
import { Icon } from "./icon.js";

const ICONS = {
  info: "info",
  good: "circle-check",
  warn: "triangle-exclamation-point",
  bad: "triangle-exclamation-point",
};

export const Note = ({ tone = "info", action, children }) => html`
  <div class="note ${tone}" role=${tone === "bad" ? "alert" : undefined}>
    <${Icon} name=${ICONS[tone]} />
    <div>${children}</div>
    ${action}
  </div>
`;

export function ErrorNote({ error, retry }) {
  const again = retry && html`<${Button} small onClick=${retry}>${t("Try again")}<//>`;
  return html`<${Note} tone="bad" action=${again}>${error.message}<//>`;
}

export const Notices = ({ notices = [] }) => notices.map((text) => html`<${Note}>${text}<//>`);

export const Empty = ({ icon, title, action, children }) => html`
  <div class="empty">
    <span class="empty-icon"><${Icon} name=${icon} /></span>
    <h2>${title}</h2>
    ${children && html`<p>${children}</p>`} ${action}
  </div>
`;

export const Skeleton = () => html`
  <div class="skeleton" role="status" aria-busy="true" aria-label=${t("Loading")}>
    <span></span><span></span><span></span><span></span>
  </div>
`;

/** Shows a `useCall`. Its child is a function of the data. */
export function Loaded({ query, children }) {
  if (query.error) return html`<${ErrorNote} error=${query.error} retry=${query.reload} />`;
  if (!query.data) return html`<${Skeleton} />`;
  return html`
    <div class="stack loaded" aria-busy=${query.loading}>
      <${Notices} notices=${query.data.notices} />
      ${children(query.data)}
    </div>
  `;
}
