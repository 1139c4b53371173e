import { html } from "../lib/html.js";

const ICON = document.querySelector("link[rel=icon]").href;

export const Brand = () => html`
  <span class="brand" translate=${false}><img src=${ICON} alt="" />byheart</span>
`;
