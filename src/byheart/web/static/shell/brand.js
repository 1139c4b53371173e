import { html } from "../lib/html.js";

export const Brand = () => html`
  <span class="brand" translate=${false}><img src="static/icon.svg" alt="" />byheart</span>
`;
