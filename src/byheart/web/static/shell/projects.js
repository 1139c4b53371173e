// Which project the dashboard shows.
import { createContext } from "preact";
import { useContext, useLayoutEffect } from "preact/hooks";
import { useCall } from "../lib/api.js";
import { go, href, route } from "../lib/router.js";
import { createPreference, useStore } from "../lib/store.js";

const lastOpened = createPreference("project", "");

export const Projects = createContext(null);

/** `{query, projects, project}`: the list as it loads, the projects by name, and the open one. */
export const useProjects = () => useContext(Projects);

function usual(projects) {
  const latest = projects.toSorted((a, b) => new Date(b.last_active) - new Date(a.last_active));
  return projects.find(({ id }) => id === lastOpened.get()) ?? latest[0];
}

/** Loads the projects, and completes an address that names no project or no page. */
export function useProjectList() {
  const { page, params } = useStore(route);
  const query = useCall("list_projects", { project: undefined });
  const projects = (query.data?.projects ?? []).toSorted((a, b) => a.name.localeCompare(b.name));
  const project = params.project
    ? (projects.find(({ id }) => id === params.project) ??
      projects.find(({ name }) => name === params.project))
    : usual(projects);

  useLayoutEffect(() => {
    if (!query.data || query.loading) return;
    if (project) lastOpened.set(project.id);
    if (page && (params.project || !project)) return;
    const start = projects.some((one) => one.memories) ? "overview" : "connect";
    go(href(page || start, { ...params, project: params.project ?? project?.id }), {
      replace: true,
    });
  }, [query.data, query.loading, page, params.project]);

  return { query, projects, project };
}
