import { useEffect, useRef, useState } from "preact/hooks";
import { classes, html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { arrowKeys } from "../lib/keys.js";
import { go, href, route } from "../lib/router.js";
import { useStore } from "../lib/store.js";
import { Button, Icon, Select } from "../ui/index.js";
import { Account } from "./account.js";
import { Brand } from "./brand.js";
import { Preferences } from "./preferences.js";
import { useProjects } from "./projects.js";
import { sections } from "./routes.js";

function ProjectSwitch({ page }) {
  const { projects, project } = useProjects();
  const namesakes = Map.groupBy(projects, ({ name }) => name);
  const choices = projects.map(({ id, name, canonical_path: folder, git_remote: remote }) => [
    id,
    namesakes.get(name).length > 1 ? `${name} (${folder ?? remote ?? id})` : name,
  ]);
  return html`
    <div class="project-switch">
      <${Select}
        label=${t("Project")}
        options=${project ? choices : [["", t("No project")], ...choices]}
        value=${project?.id ?? ""}
        disabled=${!projects.length}
        onChange=${(id) => go(href(page, { project: id }))}
      />
    </div>
  `;
}

/** On a narrow screen it is a bar, whose button unfolds the rest. */
export function Sidebar() {
  const { page } = useStore(route);
  const [isOpen, setOpen] = useState(false);
  const bar = useRef(null);
  useEffect(() => setOpen(false), [page]);

  function foldOnEscape(event) {
    if (event.key !== "Escape" || !isOpen) return;
    setOpen(false);
    bar.current.querySelector("[aria-controls=menu]").focus();
  }

  const link = ({ name, icon, title }) => html`
    <li>
      <a
        data-item
        onClick=${() => setOpen(false)}
        href=${href(name)}
        aria-current=${name === page ? "page" : undefined}
      >
        <${Icon} name=${icon} />${title}
      </a>
    </li>
  `;
  const section = ({ title, pages }) => html`
    ${title && html`<p class="nav-title" aria-hidden="true">${title}</p>`}
    <ul aria-label=${title}>
      ${pages.map(link)}
    </ul>
  `;

  return html`
    <header ref=${bar} class=${classes("sidebar", isOpen && "open")} onKeyDown=${foldOnEscape}>
      <div class="sidebar-top">
        <${Brand} />
        <${ProjectSwitch} page=${page} />
        <${Button}
          kind="quiet"
          icon=${isOpen ? "x" : "menu"}
          label=${t("Menu")}
          aria-expanded=${isOpen}
          aria-controls="menu"
          onClick=${() => setOpen(!isOpen)}
        />
      </div>
      <div id="menu">
        <nav aria-label=${t("Pages")} onKeyDown=${arrowKeys}>${sections().map(section)}</nav>
        <div class="sidebar-foot"><${Preferences} /><${Account} /></div>
      </div>
    </header>
  `;
}
