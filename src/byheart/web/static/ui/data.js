// Small displays of one value.
import { dateTime, relative } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { Button } from "./button.js";
import { Icon } from "./icon.js";
import { toast } from "./toasts.js";

/** `tone` is accent, good, warn, bad or info. */
export const Badge = ({ tone, icon, children }) => html`
  <span class=${classes("badge", tone)}>${icon && html`<${Icon} name=${icon} />`}${children}</span>
`;

export const Time = ({ at }) => html`
  <time datetime=${at} title=${dateTime(at)}>${relative(at)}</time>
`;

export const Stat = ({ label, value, hint, link }) => html`
  <div class="stat">
    <span class="stat-label">${link ? html`<a href=${link}>${label}</a>` : label}</span>
    <span class="stat-value">${value}</span>
    ${hint && html`<span class="hint">${hint}</span>`}
  </div>
`;

/** A share from 0 to 1. Without a label it only decorates a figure beside it. */
export function Meter({ value, label }) {
  const share = Math.round(Math.min(Math.max(value, 0), 1) * 100);
  const meaning = label
    ? { role: "meter", "aria-label": label, "aria-valuenow": share }
    : { "aria-hidden": true };
  return html`<span class="meter" ...${meaning}
    ><span style=${{ width: `${share}%` }}></span
  ></span>`;
}

/** `items` is a list of [name, value]. Those without a value are left out. */
export const Facts = ({ items }) => html`
  <dl class="facts">
    ${items
      .filter(([, value]) => value || value === 0)
      .map(
        ([name, value]) =>
          html`<dt>${name}</dt>
            <dd>${value}</dd>`,
      )}
  </dl>
`;

export function Command({ text }) {
  const copy = () => navigator.clipboard.writeText(text).then(() => toast(t("Copied")));
  return html`
    <div class="command">
      <code>${text}</code>
      ${
        navigator.clipboard &&
        html`<${Button} kind="quiet" small icon="copy" label=${t("Copy")} onClick=${copy} />`
      }
    </div>
  `;
}
