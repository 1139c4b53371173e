import { useEffect } from "preact/hooks";
import { html } from "../lib/html.js";
import { language, t, tn } from "../lib/i18n.js";
import { href, setParams } from "../lib/router.js";
import { isOperator, session } from "../lib/session.js";
import { useProjects } from "../shell/projects.js";
import { Button, Card, Command, Facts, Field, Note, Page } from "../ui/index.js";

const WATCH_MS = 4000;
const CLIENTS = {
  "claude-code": "Claude Code",
  codex: "Codex",
  copilot: "Copilot CLI",
  gemini: "Gemini CLI",
  antigravity: "Antigravity",
  qwen: "Qwen Code",
  opencode: "OpenCode",
  cline: "Cline",
  cursor: "Cursor",
  vscode: "VS Code",
  windsurf: "Windsurf",
  kiro: "Kiro",
  trae: "Trae",
  "trae-cn": "Trae CN",
  zed: "Zed",
  "claude-desktop": "Claude Desktop",
};

const Step = ({ title, children }) => html`
  <li>
    <div class="stack tight">
      <h2>${title}</h2>
      ${children}
    </div>
  </li>
`;

/**
 * Each project's count when this page was first opened: only what arrives later shows that an agent
 * is connected. It is kept out here, since a first project has the page drawn anew.
 */
let before;

function Arrival() {
  const { query, projects } = useProjects();
  if (query.data) before ??= new Map(projects.map(({ id, memories }) => [id, memories]));
  const arrived = ({ id, memories }) => Math.max(memories - (before.get(id) ?? 0), 0);
  const count = projects.reduce((sum, project) => sum + arrived(project), 0);
  useEffect(() => {
    if (query.loading) return;
    const timer = setTimeout(query.reload, WATCH_MS);
    return () => clearTimeout(timer);
  }, [query.loading]);

  if (query.error) return html`<${Note} tone="bad">${query.error.message}<//>`;
  if (!count) return html`<${Note}>${t("Waiting for a new memory…")}<//>`;
  const fullest = projects.toSorted((a, b) => arrived(b) - arrived(a))[0];
  const open = html`<${Button} small href=${href("memories", { project: fullest.id })}
    >${t("Show all memories")}<//
  >`;
  return html`<${Note} tone="good" action=${open}
    >${tn("{count} memory is saved.", "{count} memories are saved.", count)}<//
  >`;
}

function installCommand(client) {
  const lang = language.get() !== "en" && `--lang ${language.get()}`;
  return ["byheart install", client, lang].filter(Boolean).join(" ");
}

/** With the user as its owner, the token reaches the notes that hold in all their projects. */
function tokenCommand({ owner }) {
  const word = /^\w[\w.@-]*$/.test(owner) ? owner : `'${owner.replaceAll("'", `'\\''`)}'`;
  return `byheart token create NAME --owner ${word}`;
}

export default function Connect({ params }) {
  // The command is meant to be pasted, so nothing else from the address may get into it.
  const client = Object.hasOwn(CLIENTS, params.client) ? params.client : "";
  const server = new URL(".", location.href).href;
  const { project } = useProjects();
  const address = `${server}mcp${project ? `?project=${project.id}` : ""}`;
  return html`
    <${Page}
      title=${t("Connect an agent")}
      lead=${t("Tell an agent something once, and every agent knows it from then on.")}
    >
      <div class="stack narrow">
        <ol class="card steps">
          <${Step} title=${t("Set up your agent")}>
            <p class="muted">
              ${t("This adds the memory tools, hooks and a few rules. It shows each change and asks first.")}
            </p>
            <${Field}
              label=${t("Agent")}
              options=${{ "": t("All that are installed"), ...CLIENTS }}
              value=${client}
              onChange=${(next) => setParams({ client: next }, { replace: true })}
            />
            <${Command} text=${installCommand(client)} />
          <//>
          <${Step} title=${t("Tell it something worth keeping")}>
            <p class="muted">
              ${t("Restart the agent in one of your projects, and say for example:")}
            </p>
            <blockquote>${t("“Remember that we never deploy on a Friday.”")}</blockquote>
          <//>
          <${Step} title=${t("See it arrive")}
            ><div role="status"><${Arrival} /></div
          ><//>
        </ol>
        <${Card}
          title=${t("Over HTTP")}
          lead=${t("An agent that cannot run byheart itself needs this server's address and an access token.")}
        >
          <div class="stack">
            <${Facts}
              items=${[
                [t("MCP address"), html`<${Command} text=${address} />`],
                [
                  t("Make a token"),
                  isOperator() && html`<${Command} text=${tokenCommand(session.get())} />`,
                ],
                [t("Send it as a header"), html`<${Command} text="Authorization: Bearer TOKEN" />`],
              ]}
            />
          </div>
        <//>
      </div>
    <//>
  `;
}
