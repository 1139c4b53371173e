// What issues and tasks have in common.
import { useCall } from "../lib/api.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { taskStatuses } from "../lib/labels.js";
import { hrefWith, offsetOf, setParams } from "../lib/router.js";
import { Badge, Button, Checkbox, Empty, Loaded, Pager, Segmented } from "./index.js";

const PAGE = 25;

const LOOKS = {
  pending: { icon: "circle" },
  in_progress: { icon: "circle-dot", tone: "info" },
  completed: { icon: "circle-check", tone: "good" },
  skipped: { icon: "circle-minus" },
};

export const StatusBadge = ({ status }) =>
  html`<${Badge} ...${LOOKS[status]}>${taskStatuses()[status]}<//>`;

/** The arguments that list what the address asks for. */
const listing = (params) => ({
  action: "list",
  status: params.status,
  feature_id: params.feature,
  archived: Boolean(params.archived),
  limit: PAGE,
  offset: offsetOf(params),
});

/** One page of what `operation` lists. Its child is a function of the data. */
export function WorkList({ operation, params, empty, children }) {
  const isNarrowed = params.status || params.feature || params.archived;
  const pager = (total) =>
    html`<${Pager} offset=${offsetOf(params)} size=${PAGE} total=${total} />`;
  const query = useCall(operation, listing(params));
  const isBare = !isNarrowed && query.data?.total === 0;
  const archive = useCall(
    operation,
    isBare ? { ...listing(params), archived: true, limit: 1 } : null,
  );
  const isAllArchived = isBare && archive.data?.total > 0;
  const showArchive = html`<${Button} icon="archive" href=${hrefWith({ archived: 1 })}
    >${t("Show the archive")}<//
  >`;
  const nothing = html`<${Empty}
    icon=${empty.icon}
    title=${isAllArchived ? t("Everything is archived") : isNarrowed ? empty.narrowed : empty.title}
    action=${isAllArchived && showArchive}
    >${empty.why}<//
  >`;
  return html`<${Loaded} query=${query}>
    ${(data) => (data.total ? [children(data), pager(data.total)] : nothing)}
  <//>`;
}

export const WorkFilters = ({ params, statuses }) => html`
  <div class="row wide toolbar">
    <${Segmented}
      label=${t("Status")}
      options=${{ "": t("All"), ...statuses }}
      value=${params.status ?? ""}
      onChange=${(status) => setParams({ status, offset: "" })}
    />
    <${Checkbox}
      label=${t("Only archived")}
      checked=${Boolean(params.archived)}
      onChange=${(isTicked) => setParams({ archived: isTicked && 1, offset: "" })}
    />
    ${
      params.feature &&
      html`<${Checkbox}
        label=${t("Only the feature {name}", { name: params.feature })}
        checked
        onChange=${() => setParams({ feature: "", offset: "" })}
      />`
    }
  </div>
`;
