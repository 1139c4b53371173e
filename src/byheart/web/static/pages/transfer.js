import { useEffect, useRef, useState } from "preact/hooks";
import { refresh } from "../lib/api.js";
import { download, upload } from "../lib/files.js";
import { bytes, number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { reword } from "../lib/server_messages.js";
import { canWrite } from "../lib/session.js";
import { Tallies } from "../ui/charts.js";
import {
  Button,
  Card,
  Command,
  ErrorNote,
  Facts,
  Icon,
  Note,
  Notices,
  Page,
  Pager,
  Segmented,
  Skeleton,
  Table,
  toast,
} from "../ui/index.js";

const LINES_A_PAGE = 10;
const OPENING_BYTES = 200;

function Export({ project }) {
  const [chosen, setChosen] = useState("project");
  const everything = chosen === "all" || !project;
  async function save() {
    toast(t("Downloaded {name}", { name: await download("export", { everything }) }));
  }
  return html`
    <${Card}
      title=${t("Export")}
      lead=${t("One file with memories, history, sessions, issues and tasks. Your own scope is always in it.")}
    >
      <div class="row apart">
        ${
          project &&
          html`<${Segmented}
            label=${t("What to export")}
            options=${{ project: t("This project"), all: t("All projects") }}
            value=${chosen}
            onChange=${setChosen}
          />`
        }
        <${Button} kind="primary" icon="download" onClick=${save}>${t("Download the export")}<//>
      </div>
    <//>
  `;
}

async function sourceOf(file) {
  const opening = await file
    .slice(0, OPENING_BYTES)
    .text()
    .catch(() => {
      throw new Error(t("The file has changed since you chose it. Choose it again."));
    });
  if (/\.(xlsx?|ods|numbers)$/i.test(file.name))
    throw new Error(t("Save the spreadsheet as CSV in UTF-8, and choose that file."));
  if (/\.[ct]sv$/i.test(file.name)) return "csv";
  if (opening.includes('"byheart_export"')) return "byheart";
  return /\.txt$/i.test(file.name) && !/^\s*[[{]/.test(opening) ? "csv" : "jsonl";
}

function Skipped({ report }) {
  const [offset, setOffset] = useState(0);
  const columns = [
    { title: t("Line"), kind: "number", cell: (one) => number(one.line) },
    {
      title: t("Why it was skipped"),
      kind: "main",
      cell: (one) => reword(one.reason),
    },
  ];
  const rows = report.skipped.slice(offset, offset + LINES_A_PAGE);
  return html`
    <${Card} flush><${Table} label=${t("Skipped lines")} columns=${columns} rows=${rows} /><//>
    <${Pager}
      offset=${offset}
      size=${LINES_A_PAGE}
      total=${report.skipped.length}
      onChange=${setOffset}
    />
  `;
}

function Report({ report }) {
  const counts = [
    [t("New"), report.added],
    [t("Updated"), report.updated],
    [t("Known already"), report.unchanged - report.erased_here],
    [t("Erased"), report.erased],
    [t("Skipped"), report.skipped_count],
  ];
  const { erased, erased_here: erasedHere, conflicts } = report;
  const destinations = Object.entries(report.destinations).map(([name, count]) => [
    name || t("All projects"),
    tn("{count} memory", "{count} memories", count),
  ]);
  // The button that had the focus is gone.
  const heading = useRef(null);
  useEffect(() => void (report.dry_run || heading.current.focus()), [report]);
  return html`
    <h3 role="status" ref=${heading} tabindex="-1">
      ${report.dry_run ? t("Preview: nothing was changed") : t("The import has finished")}
    </h3>
    <${Tallies} counts=${counts} />
    ${
      destinations.length > 0 &&
      html`<div class="inset stack tight">
        <h3 class="eyebrow">${t("New memories, by project")}</h3>
        <${Facts} items=${destinations} />
      </div>`
    }
    ${erasedHere > 0 && html`<${Note} tone="warn">${tn("{count} item was erased here, and stays erased. Only restoring a backup brings it back.", "{count} items were erased here, and stay erased. Only restoring a backup brings them back.", erasedHere)}<//>`}
    ${
      report.dry_run &&
      erased > 0 &&
      html`<${Note} tone="warn">
        ${tn(
          "{count} item was erased where this file comes from. Importing erases it here too, for good.",
          "{count} items were erased where this file comes from. Importing erases them here too, for good.",
          erased,
        )}
      <//>`
    }
    ${
      conflicts.length > 0 &&
      html`<${Note} tone="warn">
        ${tn(
          "{count} item was edited on both sides. Both versions are kept.",
          "{count} items were edited on both sides. Both versions are kept.",
          conflicts.length,
        )}
      <//>`
    }
    <${Notices} notices=${report.notices} />
    ${report.skipped.length > 0 && html`<${Skipped} report=${report} />`}
  `;
}

/** A first import may make a project, for which the page is drawn anew. Its report is kept for that. */
let firstImport = {};

function Import({ project }) {
  const [{ file, report, error }, setState] = useState(firstImport);
  useEffect(() => void (firstImport = {}), []);
  const latest = useRef(null);

  async function submit(chosen, dry_run) {
    latest.current = chosen;
    setState({ file: chosen });
    const settle = (outcome) => latest.current === chosen && setState({ file: chosen, ...outcome });
    try {
      const options = {
        source: await sourceOf(chosen),
        scope: project ? "project" : "user",
        dry_run,
      };
      const outcome = { file: chosen, report: await upload("import", chosen, options) };
      if (!project && !dry_run) firstImport = outcome;
      settle(outcome);
    } catch (thrown) {
      settle({ error: thrown });
    }
    if (!dry_run) refresh();
  }

  function choose({ target }) {
    if (target.files.length) submit(target.files[0], true);
    target.value = ""; // so that the same file, once corrected, can be chosen again
  }

  const hasNews = report?.dry_run && report.added + report.updated + report.erased > 0;
  return html`
    <${Card}
      title=${t("Import")}
      lead=${t("You see a preview first. Importing the same file twice changes nothing.")}
    >
      <div class="stack">
        <label class="drop">
          <input type="file" onChange=${choose} />
          <span class="empty-icon"><${Icon} name=${file ? "file-text" : "upload"} /></span>
          <strong>${file ? file.name : t("Choose a file, or drop it here")}</strong>
          <span class="hint"
            >${file ? bytes(file.size) : t("A byheart export, or notes as JSON, JSON Lines or CSV")}</span
          >
        </label>
        ${file && !report && !error && html`<${Skeleton} />`}
        ${error && html`<${ErrorNote} error=${error} />`}
        ${report && html`<${Report} report=${report} />`}
        ${
          hasNews &&
          html`<div class="row end">
            <${Button} onClick=${() => setState({})}>${t("Cancel")}<//>
            <${Button}
              kind=${report.erased ? "danger" : "primary"}
              icon="upload"
              onClick=${() => submit(file, false)}
              >${t("Import")}<//
            >
          </div>`
        }
      </div>
    <//>
  `;
}

export default function Transfer({ params: { project } }) {
  return html`
    <${Page}
      title=${t("Export and import")}
      lead=${t("Take your memories with you, or bring more in.")}
    >
      <${Export} project=${project} />
      ${canWrite() && html`<${Import} key=${project} project=${project} />`}
      <${Card}
        title=${t("From other programs")}
        lead=${t("This command finds other memory tools, rule files and transcripts on your machine.")}
      >
        <${Command} text="byheart import" />
      <//>
    <//>
  `;
}
