// What issues and tasks have in common.
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { taskStatuses } from "../lib/labels.js";
import { offsetOf, setParams } from "../lib/router.js";
import { Badge } from "./data.js";
import { Checkbox, Segmented } from "./fields.js";

export const WORK_PAGE = 25;

const LOOKS = {
  pending: { icon: "circle" },
  in_progress: { icon: "circle-dot", tone: "info" },
  completed: { icon: "circle-check", tone: "good" },
  skipped: { icon: "circle-minus" },
};

export const StatusBadge = ({ status }) =>
  html`<${Badge} ...${LOOKS[status]}>${taskStatuses()[status]}<//>`;

/** The arguments that list what the address asks for. */
export const listing = (params) => ({
  action: "list",
  status: params.status,
  feature_id: params.feature,
  archived: Boolean(params.archived),
  limit: WORK_PAGE,
  offset: offsetOf(params),
});

export const isNarrowed = (params) => Boolean(params.status || params.feature || params.archived);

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
