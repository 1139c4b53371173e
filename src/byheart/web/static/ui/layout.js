import { useEffect } from "preact/hooks";
import { classes, html } from "../lib/html.js";

export function Page({ title, lead, actions, children }) {
  useEffect(() => {
    document.title = `${title} · byheart`;
  }, [title]);
  return html`
    <header class="page-head">
      <div>
        <h1>${title}</h1>
        ${lead && html`<p class="lead">${lead}</p>`}
      </div>
      ${actions && html`<div class="row">${actions}</div>`}
    </header>
    <div class="stack page-body">${children}</div>
  `;
}

/** `flush` lets a table or a list reach the edges. */
export const Card = ({ title, lead, actions, flush, class: more, children }) => html`
  <section class=${classes("card", flush && "flush", more)}>
    ${
      title &&
      html`<header class="card-head">
        <div>
          <h2>${title}</h2>
          ${lead && html`<p class="hint">${lead}</p>`}
        </div>
        ${actions && html`<div class="row">${actions}</div>`}
      </header>`
    }
    ${children}
  </section>
`;
