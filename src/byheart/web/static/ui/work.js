// What issues and tasks have in common.
import { useCall } from "../lib/api.js";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { taskStatuses } from "../lib/labels.js";
import { offsetOf, setParams } from "../lib/router.js";
import { Badge, Checkbox, Empty, Loaded, Pager, Segmented } from "./index.js";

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
  const nothing = html`<${Empty}
    icon=${empty.icon}
    title=${isNarrowed ? empty.narrowed : empty.title}
    >${empty.why}<//
  >`;
  return html`<${Loaded} query=${useCall(operation, listing(params))}>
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
