import shapes from "lucide";
import { h } from "preact";
import { html } from "../lib/html.js";

/** Decoration only. The build copies the icons that it finds named: see scripts/browser_libraries.py. */
export const Icon = ({ name }) => html`
  <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
    ${shapes[name].map(([tag, attributes]) => h(tag, attributes))}
  </svg>
`;
