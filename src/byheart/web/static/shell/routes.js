import { t } from "../lib/i18n.js";

/** The sidebar. The page `name` is exported by pages/index.js. */
export const sections = () => [
  {
    pages: [
      { name: "overview", icon: "layout-dashboard", title: t("Overview") },
      { name: "memories", icon: "book-open-text", title: t("Memories") },
      { name: "review", icon: "inbox", title: t("Review") },
      { name: "tags", icon: "tags", title: t("Tags") },
      { name: "network", icon: "waypoints", title: t("Network") },
    ],
  },
  {
    title: t("Agents"),
    pages: [
      { name: "deliveries", icon: "send", title: t("Deliveries") },
      { name: "sessions", icon: "messages-square", title: t("Sessions"), needsProject: true },
      { name: "status", icon: "flag", title: t("Status"), needsProject: true },
      { name: "issues", icon: "circle-dot", title: t("Issues"), needsProject: true },
      { name: "tasks", icon: "list-checks", title: t("Tasks"), needsProject: true },
    ],
  },
  {
    title: t("Upkeep"),
    pages: [
      { name: "consolidation", icon: "layers", title: t("Consolidation") },
      { name: "transfer", icon: "arrow-down-up", title: t("Export and import") },
      { name: "health", icon: "heart-pulse", title: t("Health") },
      { name: "projects", icon: "folder", title: t("Projects") },
      { name: "connect", icon: "plug", title: t("Connect an agent") },
    ],
  },
];

export const pageNamed = (name) =>
  sections()
    .flatMap((section) => section.pages)
    .find((page) => page.name === name);
