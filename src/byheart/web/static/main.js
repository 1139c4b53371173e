import { render } from "preact";
import { html } from "./lib/html.js";
import { loadLanguage } from "./lib/i18n.js";
import "./lib/theme.js";
import { App } from "./shell/app.js";
import { toastError } from "./ui/toasts.js";

await loadLanguage().catch(toastError);
render(html`<${App} />`, document.getElementById("app"));
