// A list beside the item that the address names as `id`. On a narrow screen, one or the other.
import { useLayoutEffect, useRef } from "preact/hooks";
import { classes, html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { arrowKeys } from "../lib/keys.js";
import { hrefWith, setParams, useParams } from "../lib/router.js";
import { Button } from "./button.js";

export const closePanel = () => setParams({ id: "", tab: "" });

export function Split({ panel, children }) {
  const { id } = useParams();
  const split = useRef(null);
  useLayoutEffect(() => {
    if (!id) return;
    return () => {
      const row = split.current?.querySelector(`[data-item="${CSS.escape(id)}"]`);
      // Once the panel is gone, unless the next one took the focus.
      queueMicrotask(() => document.activeElement === document.body && row?.focus());
    };
  }, [id]);
  return html`
    <div ref=${split} class=${classes("split", id && "open")}>
      <div class="stack">${children}</div>
      ${id && panel}
    </div>
  `;
}

export function Panel({ title, children }) {
  const panel = useRef(null);
  useLayoutEffect(() => panel.current.focus(), []);
  return html`
    <section
      ref=${panel}
      class="card panel stack"
      tabindex="-1"
      aria-label=${title}
      onKeyDown=${(event) => event.key === "Escape" && closePanel()}
    >
      <header class="row apart">
        <h2>${title}</h2>
        <${Button} kind="quiet" small icon="x" label=${t("Close")} onClick=${closePanel} />
      </header>
      ${children}
    </section>
  `;
}

export const Rows = ({ label, caption, children }) => html`
  <div class="card flush">
    ${caption && html`<p class="caption" role="status">${caption}</p>`}
    <ul class="rows" aria-label=${label} onKeyDown=${arrowKeys}>
      ${children}
    </ul>
  </div>
`;

/** A link that opens its item in the panel. */
export function Row({ id, children }) {
  const isOpen = useParams().id === String(id);
  return html`
    <li>
      <a data-item=${id} href=${hrefWith({ id })} aria-current=${isOpen || undefined}
        >${children}</a
      >
    </li>
  `;
}
