import { useState } from "preact/hooks";
import { classes, html } from "../lib/html.js";
import { canWrite } from "../lib/session.js";
import { Icon } from "./icon.js";
import { toastError } from "./toasts.js";

/**
 * `kind` is primary, danger or quiet. With `label` it is only an icon, and with `href` a link.
 * While an async `onClick` runs it is busy, and a failure is shown.
 */
export function Button({ kind, icon, small, label, busy, onClick, children, ...rest }) {
  const [running, setRunning] = useState(false);
  const isBusy = busy || running;

  async function click(event) {
    if (isBusy) return event.preventDefault();
    setRunning(true);
    try {
      await onClick?.(event);
    } catch (error) {
      toastError(error);
    } finally {
      setRunning(false);
    }
  }

  return html`
    <${rest.href ? "a" : "button"}
      type=${rest.href ? undefined : "button"}
      class=${classes("button", kind, small && "small", label && "square")}
      aria-label=${label}
      title=${label}
      aria-busy=${isBusy || undefined}
      onClick=${click}
      ...${rest}
    >
      ${icon && html`<${Icon} name=${icon} />`}${children}
    <//>
  `;
}

/** A page's main action, for those who may write. */
export const AddButton = (props) =>
  canWrite() && html`<${Button} kind="primary" icon="plus" ...${props} />`;
