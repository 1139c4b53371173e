// What a run of consolidation did, or would do.
import { useState } from "preact/hooks";
import { useCall } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { consolidationPhases } from "../../lib/labels.js";
import { href } from "../../lib/router.js";
import { reword } from "../../lib/server_messages.js";
import { canWrite } from "../../lib/session.js";
import { Tallies } from "../../ui/charts.js";
import { Badge, Button, Loaded, Note, Pager } from "../../ui/index.js";
import { Prose } from "../../ui/memory.js";
import { restore } from "../memories/actions.js";

const PAGE = 10;

/** The changes of a run that has just ended, in the form that a past run has. */
export const changesOf = ({ archived, summaries, associations }) => ({
  archived,
  summaries: summaries.map(({ id }) => id),
  links: associations.map(({ ids }) => ids),
});

/** The server puts the phase that failed before the cause. */
export function describeFailure(error) {
  const [, phase, cause] = error.match(/^(\w+): (.*)/s) ?? [];
  const name = consolidationPhases()[phase];
  return name ? `${name}: ${reword(cause)}` : reword(error);
}

/** The first `rows` of `total`. `show` draws one. */
function Section({ title, rows, total, show }) {
  const [offset, setOffset] = useState(0);
  if (!rows.length) return null;
  return html`
    <section class="stack tight">
      <h3 class="eyebrow">${title}</h3>
      <ul class="stack tight">
        ${rows.slice(offset, offset + PAGE).map((row) => html`<li class="inset">${show(row)}</li>`)}
      </ul>
      <${Pager} offset=${offset} size=${PAGE} total=${rows.length} onChange=${setOffset} />
      ${total > rows.length && html`<p class="hint">${t("And {more} more.", { more: total - rows.length })}</p>`}
    </section>
  `;
}

function Changes({ run, changes: { archived, summaries, links } }) {
  const query = useCall("excerpts", {
    ids: [...Object.keys(archived), ...summaries, ...links.flat()],
  });
  // The summaries of a preview are not in the store.
  const planned = new Map(run.dry_run ? run.summaries.map(({ id, content }) => [id, content]) : []);

  function sections({ memories }) {
    function text(id) {
      if (planned.has(id)) return html`<${Prose} clamp text=${planned.get(id)} />`;
      if (!memories[id]) return html`<p class="hint">${t("Erased")}</p>`;
      const project = run.project ? { project: run.project } : {};
      return html`<a class="plain" href=${href("memories", { id, ...project })}
        ><${Prose} clamp text=${memories[id].text}
      /></a>`;
    }
    function wayBack(id) {
      if (run.dry_run || !memories[id]) return null;
      if (!memories[id].is_archived) return html`<${Badge}>${t("Restored")}<//>`;
      const onClick = () => restore({ id, content: memories[id].text });
      return (
        canWrite() &&
        html`<${Button} small icon="archive-arrow-up" onClick=${onClick}>${t("Restore")}<//>`
      );
    }
    const archivedRow = (id) => html`<div class="row apart">${text(id)}${wayBack(id)}</div>`;
    const pair = (ids) => html`<div class="grid">${ids.map(text)}</div>`;
    return html`
      <${Section}
        title=${t("Archived")}
        rows=${Object.keys(archived)}
        total=${run.memories_archived}
        show=${archivedRow}
      />
      <${Section}
        title=${t("Summaries")}
        rows=${summaries}
        total=${run.memories_compressed}
        show=${text}
      />
      <${Section}
        title=${t("New links")}
        rows=${links}
        total=${run.associations_discovered}
        show=${pair}
      />
    `;
  }
  return html`<${Loaded} query=${query}>${sections}<//>`;
}

export function Outcome({ run, changes }) {
  const counts = [
    [t("Memories"), run.memories_processed],
    [t("New links"), run.associations_discovered],
    [t("Clusters"), run.clusters_created],
    [t("Summaries"), run.memories_compressed],
    [t("Archived"), run.memories_archived],
  ];
  const hasChanged =
    run.memories_archived + run.memories_compressed + run.associations_discovered > 0;
  return html`
    <div class="stack outcome">
      <h3 role="status">
        ${run.dry_run ? t("Preview: nothing was changed") : run.errors.length ? t("Failed") : t("The run has finished")}
      </h3>
      <${Tallies} counts=${counts} />
      ${run.errors.map((error) => html`<${Note} tone="bad">${describeFailure(error)}<//>`)}
      ${hasChanged && (changes ? html`<${Changes} run=${run} changes=${changes} />` : html`<p class="hint">${t("Only recent runs keep a list of what they changed.")}</p>`)}
    </div>
  `;
}
