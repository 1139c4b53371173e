import { useCall } from "../lib/api.js";
import { date, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { deliveryReasons, memoryTypes } from "../lib/labels.js";
import { href, setParams } from "../lib/router.js";
import { isOperator } from "../lib/session.js";
import { Bars, Columns, typeColour } from "../ui/charts.js";
import { Button, Card, Empty, Loaded, Page, Segmented, Stat } from "../ui/index.js";
import { COMPARED } from "./review.js";

const TOP_TAGS = 8;
const PERIODS = { day: 30, week: 26, month: 24 };

const ranges = () => ({ day: t("30 days"), week: t("26 weeks"), month: t("24 months") });
const sum = (values) => values.reduce((total, value) => total + value, 0);

function points(periods, values, unit) {
  return periods.map((start, place) => {
    const short = unit === "month" ? { year: "numeric" } : { day: "numeric" };
    const tick = date(start, { month: "short", ...short });
    const name = unit === "week" ? t("Week of {date}", { date: tick }) : tick;
    return { name, tick, value: values[place] };
  });
}

const named = (counts, names) =>
  Object.entries(counts).map(([key, value]) => ({ key, value, name: names[key] ?? key }));

function Waiting() {
  const { data, error } = useCall("review_queue", { window: COMPARED, limit: 1 });
  const value = data ? number(data.total) : "…";
  return html`<${Stat}
    label=${t("Waiting for review")}
    value=${value}
    hint=${error?.message}
    link=${href("review")}
  />`;
}

/** Only what was counted. Whether a delivery helped is not known, so it is not claimed. */
function LastWeek({ query }) {
  const fromHooks = ({ delivered, conversations, tokens, unmeasured, stopped }) => html`
    <${Stat}
      label=${t("Delivered to agents")}
      value=${number(delivered)}
      hint=${conversations > 0 && tn("In {count} conversation", "In {count} conversations", conversations)}
      link=${href("deliveries")}
    />
    <${Stat}
      label=${t("Cost in tokens")}
      value=${number(tokens)}
      hint=${unmeasured ? tn("Without {count} earlier delivery", "Without {count} earlier deliveries", unmeasured) : t("Estimated from the length")}
    />
    <${Stat}
      label=${t("Calls stopped")}
      value=${number(stopped)}
      link=${href("deliveries", { reason: "guard" })}
    />
  `;
  return html`
    <section class="stack tight" aria-labelledby="last-week">
      <h2 id="last-week">${t("The last seven days")}</h2>
      <${Loaded} query=${query}>
        ${(week) => html`
          <div class="grid week">
            ${isOperator() && fromHooks(week)}
            <${Stat}
              label=${t("Slips learnt")}
              value=${number(week.slips)}
              hint=${t("Commands that went wrong")}
              link=${href("memories", { tag: "slip", episodes: 1 })}
            />
            <${Waiting} />
          </div>
        `}
      <//>
    </section>
  `;
}

function Totals({ data, unit }) {
  const { by_state: states, by_scope: scopes } = data;
  const own = t("{count} in your own scope", { count: scopes.user });
  const span = t("In the last {range}", { range: ranges()[unit] });
  return html`
    <div class="grid small">
      <${Stat} label=${t("Current memories")} value=${number(states.current)} hint=${own} />
      <${Stat} label=${t("Saved")} value=${number(sum(data.saved))} hint=${span} />
      <${Stat}
        label=${t("Delivered to agents")}
        value=${number(sum(data.delivered))}
        hint=${span}
      />
      <${Stat}
        label=${t("Archived")}
        value=${number(states.archived)}
        hint=${t("And {count} superseded", { count: states.superseded })}
      />
    </div>
  `;
}

function Timeline({ title, data, values, unit, colour }) {
  const label = t("{title}: {count} in the last {range}", {
    title,
    count: sum(values),
    range: ranges()[unit],
  });
  return html`
    <${Card} title=${title}>
      <${Columns} label=${label} points=${points(data.periods, values, unit)} colour=${colour} />
    <//>
  `;
}

function Tags({ query }) {
  const row = ({ name, count }) => ({ name, value: count, link: href("memories", { tag: name }) });
  return html`
    <${Card}
      title=${t("Most used tags")}
      actions=${html`<a href=${href("tags")}>${t("All tags")}</a>`}
    >
      <${Loaded} query=${query}>
        ${({ tags }) => html`<${Bars} rows=${tags.map(row)} colour="--chart-4" />`}
      <//>
    <//>
  `;
}

function Tiers({ query }) {
  const rows = (stats) => [
    { name: t("Long-term"), value: stats.long_term_memory_count },
    { name: t("Session"), value: stats.session_memory_count },
    { name: t("Working"), value: stats.working_memory_count },
  ];
  return html`
    <${Card} title=${t("By strength")} lead=${t("With episodes and superseded notes.")}>
      <${Loaded} query=${query}>
        ${(stats) => html`<${Bars} rows=${rows(stats)} colour="--chart-3" />`}
      <//>
    <//>
  `;
}

function Charts({ data, unit, chosen, week, tags, stats }) {
  const types = named(data.by_type, memoryTypes()).map((row) => ({
    ...row,
    colour: typeColour(row.key),
    link: href("memories", { type: row.key }),
  }));
  const forms = {
    note: t("Notes"),
    tape: t("Tapes"),
    episode: t("Episodes"),
    summary: t("Summaries"),
  };
  const timeline = (title, values, colour) =>
    html`<${Timeline} ...${{ title, values, colour, data, unit }} />`;
  return html`
    <${LastWeek} query=${week} />
    <div class="row apart">
      <h2>${t("Over time")}</h2>
      <${Segmented}
        label=${t("Period")}
        options=${ranges()}
        value=${chosen}
        onChange=${(by) => setParams({ by })}
      />
    </div>
    <${Totals} data=${data} unit=${unit} />
    <div class="grid">
      ${timeline(t("Memories saved"), data.saved, "--chart-1")}
      ${timeline(t("Delivered to agents"), data.delivered, "--chart-2")}
    </div>
    <div class="grid">
      <${Card} title=${t("By type")}><${Bars} rows=${types} /><//>
      <${Tags} query=${tags} />
    </div>
    <div class="grid thirds">
      <${Card} title=${t("By form")} lead=${t("Episodes are captured from conversations.")}>
        <${Bars} rows=${named(data.by_form, forms)} />
      <//>
      <${Tiers} query=${stats} />
      <${Card}
        title=${t("Why delivered")}
        lead=${t("In the last {range}", { range: ranges()[unit] })}
      >
        <${Bars} rows=${named(data.delivered_by_reason, deliveryReasons())} colour="--chart-2" />
      <//>
    </div>
  `;
}

const Blank = () => html`
  <${Empty}
    icon="chart-column"
    title=${t("Nothing is saved here yet")}
    action=${html`<${Button} kind="primary" href=${href("connect")}>${t("Connect an agent")}<//>`}
    >${t("Once an agent saves its first note, this page shows what it knows and uses.")}<//
  >
`;

export default function Overview({ params }) {
  const unit = Object.hasOwn(PERIODS, params.by) ? params.by : "day";
  const query = useCall("memory_overview", { unit, periods: PERIODS[unit] });
  const parts = {
    chosen: unit,
    week: useCall("recent_activity"),
    tags: useCall("list_tags", { limit: TOP_TAGS }),
    stats: useCall("memory_stats"),
  };
  // The answer on show may still be for the range before.
  const unitOf = (data) => Object.keys(PERIODS).find((key) => PERIODS[key] === data.periods.length);
  const isBlank = (data) =>
    !sum([...data.delivered, ...Object.values(data.by_state), ...Object.values(data.by_form)]);
  return html`
    <${Page}
      title=${t("Overview")}
      lead=${t("What is remembered here, and how much of it reaches your agents.")}
    >
      <${Loaded} query=${query}>
        ${(data) => (isBlank(data) ? html`<${Blank} />` : html`<${Charts} data=${data} unit=${unitOf(data)} ...${parts} />`)}
      <//>
    <//>
  `;
}
