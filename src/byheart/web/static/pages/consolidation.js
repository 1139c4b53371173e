import { useEffect, useState } from "preact/hooks";
import { refresh, useCall } from "../lib/api.js";
import { date, dateTime, number, percent, seconds } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { consolidationPhases } from "../lib/labels.js";
import { hrefWith, offsetOf, setParams } from "../lib/router.js";
import { canWrite, isOperator, session } from "../lib/session.js";
import { createStore, useStore } from "../lib/store.js";
import { useProjects } from "../shell/projects.js";
import {
  act,
  Badge,
  Button,
  Card,
  Empty,
  Facts,
  Loaded,
  Meter,
  Note,
  Page,
  Pager,
  Select,
  Table,
  Time,
} from "../ui/index.js";
import { Outcome, changesOf, describeFailure } from "./consolidation/outcome.js";

const POLL_MS = 600;
const RUNS_A_PAGE = 10;
const WEEKDAYS = ["MON", "TUE", "WED", "THU", "FRI", "SAT", "SUN"];

const horizons = () => ({
  daily: t("Daily"),
  weekly: t("Weekly"),
  monthly: t("Monthly"),
  quarterly: t("Quarterly"),
  yearly: t("Yearly"),
});

const purposes = () => ({
  daily: t("Scores the memories of the last two days."),
  weekly: t("Links related memories and summarises clusters."),
  monthly: t("Links and summarises, then archives what was never meant to last."),
  quarterly: t("Summarises and archives among memories older than 90 days."),
  yearly: t("Archives among memories older than a year."),
});

/** The run that the server is on, whoever started it. It asks again while there is one. */
function useProgress(isOwnRunning) {
  const { data, loading, reload } = useCall("consolidation_progress");
  const isRunning = isOwnRunning || Boolean(data?.phase);
  useEffect(() => {
    if (!isRunning || loading) return;
    const timer = setTimeout(reload, POLL_MS);
    return () => clearTimeout(timer);
  }, [isRunning, loading]);
  useEffect(() => (isRunning ? refresh : undefined), [isRunning]);
  return isRunning ? (data?.phase ? data : { phase: "decay", share: 0 }) : null;
}

function reasons({ memory_count: count, phases_due: due }) {
  if (!count) return t("This run would find no memories.");
  const work = {
    compress: t("There are enough memories to summarise."),
    associate: t("There are enough memories to link."),
    forget: t("Most are over 30 days old, so some may be ready for the archive."),
  };
  const sentences = Object.entries(due).flatMap(([phase, isRun]) =>
    isRun ? work[phase] : [work[phase], t("This run does not do that.")],
  );
  return sentences.join(" ") || t("The memories are few and recent.");
}

function Advice({ advice }) {
  const [tone, verdict] = {
    consolidation_beneficial: ["good", t("Worth running")],
    optional: [undefined, t("Optional")],
    no_action: [undefined, t("Nothing to do")],
  }[advice.recommendation];
  return html`
    <${Facts}
      items=${[
        [t("Advice"), html`<${Badge} tone=${tone}>${verdict}<//>`],
        [t("Why"), reasons(advice)],
        [t("Memories"), number(advice.memory_count)],
        [t("Older than 30 days"), percent(advice.old_memory_percentage / 100)],
        [t("Estimated time"), seconds(advice.estimated_duration_seconds)],
      ]}
    />
  `;
}

/** The run that was started here, kept so that it is still there after a look at a memory. */
const ownRun = createStore({});

function RunNow({ horizon, project }) {
  const own = useStore(ownRun);
  const progress = useProgress(own.isRunning);
  const advice = useCall("consolidation_recommendations", { time_horizon: horizon });

  async function start(dry_run) {
    ownRun.set({ isRunning: true });
    let run;
    try {
      run = await act("consolidate_memories", { time_horizon: horizon, dry_run });
    } finally {
      ownRun.set({ run, project });
    }
  }

  return html`
    <${Card}
      title=${t("Run now")}
      lead=${purposes()[horizon]}
      actions=${html`<${Select}
        label=${t("Horizon")}
        options=${horizons()}
        value=${horizon}
        onChange=${(chosen) => setParams({ horizon: chosen }, { replace: true })}
      />`}
    >
      <div class="stack">
        <${Loaded} query=${advice}>${(data) => html`<${Advice} advice=${data} />`}<//>
        ${
          canWrite() &&
          html`<div class="row">
            <${Button}
              kind="primary"
              icon="play"
              busy=${Boolean(progress)}
              onClick=${() => start(false)}
              >${t("Run now")}<//
            >
            <${Button} icon="eye" busy=${Boolean(progress)} onClick=${() => start(true)}
              >${t("Preview")}<//
            >
          </div>`
        }
        ${
          progress &&
          html`<div class="stack tight">
            <div class="row apart hint">
              <span role="status">${consolidationPhases()[progress.phase]}</span
              ><span>${percent(progress.share)}</span>
            </div>
            <${Meter} value=${progress.share} label=${t("Progress")} />
          </div>`
        }
        ${own.run?.time_horizon === horizon && own.project === project && html`<${Outcome} run=${own.run} changes=${changesOf(own.run)} />`}
      </div>
    <//>
  `;
}

/** In words, from a setting such as `SUN 03:00`, `01 04:00` or `01-01 05:00`. */
function timetable({ name, trigger }) {
  if (trigger === "once") return t("Once");
  const [time, day] = trigger.split(" ").reverse();
  if (name === "daily") return time;
  if (name === "weekly") {
    return `${date(`2024-01-0${WEEKDAYS.indexOf(day) + 1}`, { weekday: "long" })} ${time}`;
  }
  const [dayOfMonth, month] = day.split("-").map(Number).reverse();
  if (name !== "yearly") return t("Day {day}, {time}", { day: dayOfMonth, time });
  return `${date(new Date(2024, month - 1, dayOfMonth), { month: "long", day: "numeric" })} ${time}`;
}

function Schedules({ status }) {
  function toggle(job) {
    const [operation, text, done] = job.next_run_time
      ? ["pause_consolidation", t("Pause"), t("Paused")]
      : ["resume_consolidation", t("Resume"), t("Resumed")];
    const onClick = () => act(operation, { time_horizon: job.name }, { done });
    return html`<${Button} small icon=${job.next_run_time ? "pause" : "play"} onClick=${onClick}>
      ${text}<span class="unseen"> ${horizons()[job.name]}</span>
    <//>`;
  }
  const time = (at) => at && html`<${Time} at=${at} />`;
  const columns = [
    {
      title: t("Horizon"),
      kind: "main",
      cell: (job) =>
        html`<strong>${horizons()[job.name]}</strong> <span class="hint">${timetable(job)}</span>`,
    },
    {
      title: t("Last run"),
      cell: (job) => time(status.last_execution_times[job.name]) ?? t("Never"),
    },
    {
      title: t("Next run"),
      cell: (job) => time(job.next_run_time) ?? html`<${Badge} tone="warn">${t("Paused")}<//>`,
    },
    isOperator() && {
      title: t("Actions"),
      kind: "actions",
      cell: (job) => job.trigger !== "once" && toggle(job),
    },
  ];
  return html`
    <${Card}
      flush
      title=${t("Schedules")}
      lead=${t("They cover every project. A missed run is made up at the next start.")}
    >
      ${
        status.jobs.length
          ? html`<${Table}
              label=${t("Schedules")}
              columns=${columns}
              rows=${status.jobs}
              rowKey=${(job) => job.id}
            />`
          : html`<${Empty} icon="calendar" title=${t("The schedules are off")}>
              ${t("Switch them on with {setting} in the settings.", { setting: html`<code>consolidation_enabled</code>` })}
            <//>`
      }
    <//>
  `;
}

function PastRun({ id }) {
  const query = useCall("consolidation_run", { id });
  useEffect(() => void scrollTo(0, 0), []);
  const run = query.data;
  return html`
    <${Card}
      title=${run ? `${horizons()[run.time_horizon]} · ${dateTime(run.start_time)}` : t("Past runs")}
      actions=${html`<${Button} kind="quiet" small icon="x" label=${t("Close")} href=${hrefWith({ run: "" })} />`}
    >
      <${Loaded} query=${query}>${() => html`<${Outcome} run=${run} changes=${run.changes} />`}<//>
    <//>
  `;
}

function Runs({ status, offset }) {
  const { projects } = useProjects();
  const causes = { manual: t("By hand"), schedule: t("Scheduled"), deferred: t("Deferred") };
  const result = (job) =>
    job.errors.length
      ? html`<${Badge} tone="bad">${t("Failed")}<//>
          <span class="hint">${job.errors.map(describeFailure).join(" ")}</span>`
      : html`<${Badge} tone="good">${t("Succeeded")}<//>`;
  const columns = [
    {
      title: t("Horizon"),
      kind: "main",
      cell: (job) =>
        html`<div class="row">
          <a href=${hrefWith({ run: job.id })}><strong>${horizons()[job.time_horizon]}</strong></a
          >${result(job)}
        </div>`,
    },
    {
      title: t("Project"),
      cell: (job) =>
        job.project ? projects.find(({ id }) => id === job.project)?.name : t("All projects"),
    },
    { title: t("Started"), cell: (job) => html`<${Time} at=${job.start_time} />` },
    { title: t("Cause"), cell: (job) => causes[job.cause] },
    { title: t("Memories"), kind: "number", cell: (job) => number(job.memories_processed) },
    { title: t("Archived"), kind: "number", cell: (job) => number(job.memories_archived) },
    { title: t("Duration"), kind: "number", cell: (job) => seconds(job.duration_seconds) },
  ];
  const { total_jobs: total, successful_jobs: succeeded } = status.execution_stats;
  const lead =
    total > 0 &&
    tn("{succeeded} of {count} run succeeded.", "{succeeded} of {count} runs succeeded.", total, {
      succeeded,
    });
  return html`
    <${Card} flush title=${t("Past runs")} lead=${lead}>
      ${
        status.kept_jobs
          ? html`<${Table}
              label=${t("Past runs")}
              columns=${columns}
              rows=${status.recent_jobs}
              rowKey=${(job) => job.id}
            />`
          : html`<${Empty} icon="clock" title=${t("No runs yet")} />`
      }
    <//>
    <${Pager} offset=${offset} size=${RUNS_A_PAGE} total=${status.kept_jobs} />
  `;
}

export default function Consolidation({ params }) {
  const horizon = Object.hasOwn(horizons(), params.horizon) ? params.horizon : "weekly";
  const offset = offsetOf(params);
  const seesAll = !session.get().projects;
  const health = useCall("consolidation_status", seesAll ? {} : null).data;
  const schedules = useCall("scheduler_status", seesAll ? { offset } : null);
  return html`
    <${Page}
      title=${t("Consolidation")}
      lead=${t("Links, summarises and archives memories. It never erases one.")}
    >
      ${health?.alerts.map((alert) => html`<${Note} tone="warn">${alert}<//>`)}
      ${params.run && seesAll && html`<${PastRun} key=${params.run} id=${params.run} />`}
      <${RunNow} horizon=${horizon} project=${params.project} />
      ${
        seesAll
          ? html`<${Loaded} query=${schedules}>
              ${(status) => html`<${Schedules} status=${status} /><${Runs} status=${status} offset=${offset} />`}
            <//>`
          : html`<${Note}
              >${t("Schedules and past runs cover every project, and this sign-in is limited to some.")}<//
            >`
      }
    <//>
  `;
}
