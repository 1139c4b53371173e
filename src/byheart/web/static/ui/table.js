import { useEffect, useRef } from "preact/hooks";
import { classes, html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { arrowKeys } from "../lib/keys.js";
import { setParams } from "../lib/router.js";
import { Button } from "./button.js";

/**
 * A column is `{title, cell(row), kind}`, where `kind` is "main", "number", "tick", "actions" or
 * "evident", whose values need no title beside them.
 * On a narrow screen each row becomes a block. Falsy columns are left out.
 */
export function Table({ label, columns, rows, rowKey }) {
  const shown = columns.filter(Boolean);
  const head = ({ title, kind }) => html`
    <th scope="col" class=${kind}>
      <span class=${classes(["actions", "tick"].includes(kind) && "unseen")}>${title}</span>
    </th>
  `;
  const line = (row) => html`
    <tr key=${rowKey?.(row)}>
      ${shown.map(({ title, kind, cell }) => html`<td class=${kind} data-title=${title}>${cell(row)}</td>`)}
    </tr>
  `;
  return html`
    <table class="table" aria-label=${label} onKeyDown=${arrowKeys}>
      <thead>
        <tr>
          ${shown.map(head)}
        </tr>
      </thead>
      <tbody>
        ${rows.map(line)}
      </tbody>
    </table>
  `;
}

function turnPage(offset, options) {
  setParams({ offset }, options);
  scrollTo(0, 0);
}

/** By default it keeps its place in the address, as `offset`. */
export function Pager({ offset, size, total, onChange = turnPage }) {
  const pager = useRef(null);
  const lastPage = Math.max(Math.ceil(total / size) - 1, 0) * size;
  // When the last page's rows are gone, it turns back. While loading, `total` is an earlier list's.
  useEffect(() => {
    const isPastTheEnd =
      offset > 0 && offset >= total && !pager.current.closest("[aria-busy=true]");
    if (isPastTheEnd) onChange(lastPage, { replace: true });
  });
  if (total <= size && !offset) return null;
  const range = { first: Math.min(offset + 1, total), last: Math.min(offset + size, total), total };
  return html`
    <div class="pager" ref=${pager}>
      <span role="status">${t("{first}–{last} of {total}", range)}</span>
      <${Button}
        small
        icon="chevron-left"
        label=${t("Previous page")}
        disabled=${!offset}
        onClick=${() => onChange(Math.min(Math.max(offset - size, 0), lastPage))}
      />
      <${Button}
        small
        icon="chevron-right"
        label=${t("Next page")}
        disabled=${offset + size >= total}
        onClick=${() => onChange(offset + size)}
      />
    </div>
  `;
}
