// Charts made of plain elements, each with its figures as text.
import { useState } from "preact/hooks";
import { number } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { Meter } from "./data.js";

const compact = (value) => number(value, { notation: "compact" });

/** A round top for the axis, whose half is a whole number too. */
function ceiling(most) {
  const power = 10 ** Math.floor(Math.log10(Math.max(most, 2)));
  const tops = [1, 1.2, 1.6, 2, 3, 4, 5, 6, 8, 10].map((factor) => Math.round(factor * power));
  return tops.find((top) => top >= most && top % 2 === 0);
}

/** `points` are `{name, tick, value}` in order of time. `colour` is a token. */
export function Columns({ label, points, colour }) {
  const [pointed, setPointed] = useState(null);
  const top = ceiling(Math.max(...points.map((point) => point.value)));
  const last = points.length - 1;
  const column = ({ name, value }, place) => html`
    <div class=${classes(place === pointed && "pointed")} onPointerEnter=${() => setPointed(place)}>
      ${value > 0 && html`<span class="column" style=${{ height: `${(100 * value) / top}%` }} />`}
      ${
        place === pointed &&
        html`<span class=${classes("tip", place > last / 2 && "before")}>
          <strong>${number(value)}</strong> ${name}
        </span>`
      }
    </div>
  `;
  return html`
    <figure class="chart" style=${{ "--tone": `var(${colour})` }}>
      <div class="chart-plot" role="img" aria-label=${label}>
        <div class="chart-scale">
          ${[top, top / 2, 0].map((at) => html`<span>${compact(at)}</span>`)}
        </div>
        <div class="chart-columns" onPointerLeave=${() => setPointed(null)}>
          ${points.map(column)}
        </div>
        <div class="chart-ticks">
          ${[0, last >> 1, last].map((place) => html`<span>${points[place].tick}</span>`)}
        </div>
      </div>
      <details>
        <summary>${t("Show the figures")}</summary>
        <dl class="chart-figures">
          ${points.map(
            ({ name, value }) =>
              html`<div>
                <dt>${name}</dt>
                <dd>${number(value)}</dd>
              </div>`,
          )}
        </dl>
      </details>
    </figure>
  `;
}

/** `rows` are `{name, value, link, colour}`. */
export function Bars({ rows, colour = "--chart-1" }) {
  if (!rows.length) return html`<p class="hint">${t("None yet")}</p>`;
  const most = Math.max(...rows.map((row) => row.value), 1);
  const bar = (row) => html`
    <li style=${{ "--tone": `var(${row.colour ?? colour})` }}>
      ${row.link ? html`<a class="plain" href=${row.link} title=${row.name}>${row.name}</a>` : html`<span>${row.name}</span>`}
      <${Meter} value=${row.value / most} />
      <span class="figure">${number(row.value)}</span>
    </li>
  `;
  return html`<ul class="bars">
    ${rows.map(bar)}
  </ul>`;
}

/** `counts` is a list of [name, number]. */
export const Tallies = ({ counts }) => html`
  <dl class="tallies">
    ${counts.map(
      ([name, count]) =>
        html`<div>
          <dt>${name}</dt>
          <dd>${number(count)}</dd>
        </div>`,
    )}
  </dl>
`;

const TYPE_COLOURS = {
  Decision: "--chart-1",
  Learning: "--chart-2",
  Pattern: "--chart-3",
  Observation: "--chart-4",
  Context: "--chart-5",
  Error: "--chart-6",
};

export const OTHER_COLOUR = "--muted";

/** The same on every page. The rarer types share one. */
export const typeColour = (type) => TYPE_COLOURS[type] ?? OTHER_COLOUR;
