import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { createStore, useStore } from "../lib/store.js";
import { Icon } from "./icon.js";

const ICONS = { good: "circle-check", info: "info", bad: "triangle-exclamation-point" };
const SHOWN_MS = 8000;
const UNDO_SHOWN_MS = 20000;
const MOST = 3;

const toasts = createStore([]);
let made = 0;

const dismiss = (id) => toasts.set(toasts.get().filter((one) => one.id !== id));

/** Good news leaves by itself; the rest waits to be read. `undo` is a function. */
export function toast(message, { tone = "good", undo } = {}) {
  const id = ++made;
  // A notice follows the message of its action, whose Undo must stay.
  const isOutdated = (old) => old.message === message || (old.tone === "good" && tone !== "info");
  const kept = toasts.get().filter((old) => !isOutdated(old));
  toasts.set([...kept, { id, message, tone, undo }].slice(-MOST));
  if (tone === "good") setTimeout(dismiss, undo ? UNDO_SHOWN_MS : SHOWN_MS, id);
}

/** When the session has ended, the sign-in screen takes the page's place. */
export const toastError = (error) => error.status === 401 || toast(error.message, { tone: "bad" });

function Toast({ id, message, tone, undo }) {
  const takeBack = () => {
    dismiss(id);
    undo().catch(toastError);
  };
  return html`
    <div class="toast ${tone}">
      <${Icon} name=${ICONS[tone]} />
      <p>${message}</p>
      ${undo && html`<button class="button small" onClick=${takeBack}>${t("Undo")}</button>`}
      <button
        class="button quiet small square"
        aria-label=${t("Dismiss")}
        onClick=${() => dismiss(id)}
      >
        <${Icon} name="x" />
      </button>
    </div>
  `;
}

export const Toasts = () => html`
  <div class="toasts" role="status" aria-atomic="false">
    ${useStore(toasts).map((one) => html`<${Toast} key=${one.id} ...${one} />`)}
  </div>
`;
