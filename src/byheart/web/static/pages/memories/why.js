// Why a hit matched: how sure the search is, and which signals raised its score.
import { percent } from "../../lib/format.js";
import { classes, html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { Meter } from "../../ui/index.js";

const SURE = 0.5;
const WEAK = 0.05;

/** Signals that say nothing of the query, such as a note's length, are left out. */
const families = () => [
  { name: t("Meaning"), signals: ["meaning", "word meanings"] },
  { name: t("Shared words"), signals: ["words", "word counts"] },
  { name: t("Exact text"), signals: ["literal"] },
  { name: t("Date"), signals: ["date", "tells when"] },
  {
    name: t("The conversation around it"),
    signals: [
      "words just before",
      "words nearby",
      "word meanings nearby",
      "question before",
      "topic nearby",
    ],
  },
];

const sum = (numbers) => numbers.reduce((total, one) => total + one, 0);

function reasons({ shares }) {
  const raised = families()
    .map(({ name, signals }) => ({ name, score: sum(signals.map((one) => shares[one] ?? 0)) }))
    .filter(({ score }) => score > 0);
  const whole = sum(raised.map(({ score }) => score));
  return raised
    .map(({ name, score }) => ({ name, share: score / whole }))
    .filter(({ share }) => Math.round(share * 100))
    .sort((a, b) => b.share - a.share);
}

const sureness = ({ confidence }) =>
  confidence < WEAK ? t("Weak match") : t("{percent} match", { percent: percent(confidence) });

export const WhyBriefly = ({ hit }) => html`
  <div class=${classes("byline why", hit.confidence >= SURE && "sure")}>
    <span class="kind">${sureness(hit)}</span>
    ${hit.confidence >= WEAK && html`<${Meter} value=${hit.confidence} />`}
    <span
      >${reasons(hit)
        .map(({ name }) => name)
        .join(" · ")}</span
    >
  </div>
`;

export const Why = ({ hit }) => html`
  <section class="inset stack tight">
    <div class="row apart">
      <h3>${t("Why it matched")}</h3>
      <span class="hint">${sureness(hit)}</span>
    </div>
    <dl class="facts shares">
      ${reasons(hit).map(
        ({ name, share }) =>
          html`<dt>${name}</dt>
            <dd><${Meter} value=${share} /><span>${percent(share)}</span></dd>`,
      )}
    </dl>
  </section>
`;
