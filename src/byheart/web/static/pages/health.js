import { useState } from "preact/hooks";
import { call, useCall } from "../lib/api.js";
import { download } from "../lib/files.js";
import { bytes } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { reword } from "../lib/server_messages.js";
import { canWrite, isOperator } from "../lib/session.js";
import { act, Badge, Button, Card, Command, Loaded, Note, Page, toast } from "../ui/index.js";

const states = () => ({
  ok: { tone: "good", icon: "circle-check", name: t("In order") },
  warning: { tone: "warn", icon: "triangle-exclamation-point", name: t("Needs attention") },
  problem: { tone: "bad", icon: "circle-x", name: t("Problem") },
});

function Check({ title, state, children }) {
  const { name, ...look } = states()[state];
  return html`
    <li>
      <h3>${title}</h3>
      <div class="muted">${children}</div>
      <${Badge} ...${look}>${name}<//>
    </li>
  `;
}

function Checks({ health }) {
  const { store_problems: problems, model_problem: modelProblem, memories, unembedded } = health;
  const remarks = [...problems, ...health.store_warnings];
  return html`
    <ul class="checks">
      <${Check}
        title=${t("Store")}
        state=${problems.length ? "problem" : remarks.length ? "warning" : "ok"}
      >
        ${remarks.map((problem) => html`<p>${reword(problem)}</p>`)}
        ${!remarks.length && html`<p>${t("It can be read and written.")}</p>`}
        ${
          health.size_bytes !== null &&
          html`<p>
            ${bytes(health.size_bytes)}${health.location && html` · <code>${health.location}</code>`}
          </p>`
        }
      <//>
      <${Check} title=${t("Model")} state=${modelProblem ? "warning" : "ok"}>
        ${modelProblem ? html`<p>${reword(modelProblem)}</p>` : html`<p>${t("It is on this machine.")}</p>`}
        <p><code>${health.model}</code></p>
      <//>
      <${Check} title=${t("Search by meaning")} state=${unembedded ? "warning" : "ok"}>
        ${
          unembedded
            ? tn(
                "{count} memory is found only by keyword so far.",
                "{count} memories are found only by keyword so far.",
                unembedded,
              )
            : tn(
                "It covers the {count} memory here.",
                "It covers all {count} memories here.",
                memories,
              )
        }
      <//>
    </ul>
  `;
}

function Index() {
  const [found, setFound] = useState(null);
  const verify = async () => setFound(await call("verify_index"));
  async function repair() {
    const done = ({ repaired }) =>
      tn("Repaired {count} memory", "Repaired {count} memories", repaired);
    setFound(await act("repair_index", {}, { done }));
  }
  const counts = found && { indexed: found.total_indexed, stored: found.total_storage };
  return html`
    <${Card}
      title=${t("Search index")}
      lead=${t("It is made from the store, so a repair loses nothing.")}
    >
      <div class="stack">
        <div class="row">
          <${Button} icon="search" onClick=${verify}>${t("Verify")}<//>
          ${canWrite() && html`<${Button} icon="wrench" onClick=${repair}>${t("Repair")}<//>`}
        </div>
        <div role="status">
          ${
            found &&
            html`<${Note} tone=${found.is_healthy ? "good" : "warn"}>
              ${t("Search can fully find {indexed} of {stored} stored memories.", counts)}${" "}
              ${!found.is_healthy && t("The index needs a repair.")}
            <//>`
          }
        </div>
      </div>
    <//>
  `;
}

function Backup() {
  const save = async () => toast(t("Downloaded {name}", { name: await download("backup") }));
  return html`
    <${Card} title=${t("Backup")} lead=${t("A copy of the whole store, with every project.")}>
      <div class="stack">
        <div class="row">
          <${Button} icon="download" onClick=${save}>${t("Download a backup")}<//>
        </div>
        <div class="stack tight">
          <p class="hint">${t("To put it back:")}</p>
          <${Command} text="byheart restore-backup FILE" />
        </div>
      </div>
    <//>
  `;
}

export default function Health({ params }) {
  const [thorough, setThorough] = useState(false);
  const query = useCall("check_health", { thorough }, { live: !thorough });
  const checkThoroughly = () => (thorough ? query.reload() : setThorough(true));
  const isThorough = thorough && !query.loading && !query.error;
  return html`
    <${Page}
      title=${t("Health")}
      lead=${t("Whether everything that was saved is safe and can be found.")}
    >
      <${Loaded} query=${query}>
        ${(health) => html`
          <${Card}
            flush
            title=${health.state === "ok" ? t("Everything is in order") : t("Something needs attention")}
            lead=${isThorough ? t("The whole store was read, and the model was run.") : t("From a quick check of this project.")}
            actions=${
              isOperator() &&
              html`<${Button} icon="shield" busy=${query.loading} onClick=${checkThoroughly}
                >${t("Check thoroughly")}<//
              >`
            }
          >
            <${Checks} health=${health} />
          <//>
          <div class="grid">
            <${Index} key=${params.project} />${health.can_back_up && html`<${Backup} />`}
          </div>
        `}
      <//>
      <${Card}
        title=${t("Agents and hooks")}
        lead=${t("This command also checks each agent's set-up on your machine.")}
      >
        <${Command} text="byheart doctor" />
      <//>
    <//>
  `;
}
