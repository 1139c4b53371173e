// Shows the page that the address names.
import { useErrorBoundary } from "preact/hooks";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { href, route } from "../lib/router.js";
import { useStore } from "../lib/store.js";
import * as views from "../pages/index.js";
import { Button, Empty, ErrorNote, Page, Skeleton } from "../ui/index.js";
import { useProjects } from "./projects.js";
import { pageNamed } from "./routes.js";

const Nowhere = ({ title, problem, children }) => html`
  <${Page} title=${title}>
    <${Empty}
      icon="folder"
      title=${problem}
      action=${html`<${Button} href=${href("projects", { project: "" })}>${t("See the projects")}<//>`}
      >${children}<//
    >
  <//>
`;

export function Outlet() {
  const { page: name, params } = useStore(route);
  const { query, project } = useProjects();
  const page = pageNamed(name);
  const View = page && views[page.name];
  const [crash] = useErrorBoundary((thrown) => console.error(thrown));

  if (crash) {
    return html`<${Page} title=${t("This page could not be shown")}>
      <${ErrorNote} error=${crash} retry=${() => location.reload()} />
    <//>`;
  }
  if (name && !page) {
    return html`<${Nowhere} title=${t("Not found")} problem=${t("There is no such page")} />`;
  }
  if (query.error && !params.project) {
    return html`<${ErrorNote} error=${query.error} retry=${query.reload} />`;
  }
  const isListed = query.data && !query.loading;
  if (page && isListed && !project && params.project) {
    return html`<${Nowhere} title=${page.title} problem=${t("There is no such project")}>
      ${t("It was deleted, or this sign-in may not see it.")}
    <//>`;
  }
  if (isListed && !project && page?.needsProject) {
    return html`<${Nowhere} title=${page.title} problem=${t("No projects yet")}>
      ${t("This page shows the work in one project.")}
    <//>`;
  }
  const isSettled = params.project || (query.data && !project);
  return View && isSettled ? html`<${View} params=${params} />` : html`<${Skeleton} />`;
}
