import { useLayoutEffect, useState } from "preact/hooks";
import { html } from "../lib/html.js";
import { language } from "../lib/i18n.js";
import { route } from "../lib/router.js";
import { checkSession, session } from "../lib/session.js";
import { useStore } from "../lib/store.js";
import { Dialogs } from "../ui/dialogs.js";
import { ErrorNote } from "../ui/states.js";
import { Toasts } from "../ui/toasts.js";
import { Frame } from "./frame.js";
import { SignIn } from "./signin.js";

function Screen() {
  const [{ page }, known] = [useStore(route), useStore(session)];
  const [error, setError] = useState(null);
  const check = () => checkSession().catch(setError);
  useLayoutEffect(() => void (known || check()), []);

  if (known) return known.signed_in && page !== "signin" ? html`<${Frame} />` : html`<${SignIn} />`;
  return error && html`<main class="gate"><${ErrorNote} error=${error} retry=${check} /></main>`;
}

export const App = () => html`<${Screen} key=${useStore(language)} /><${Dialogs} /><${Toasts} />`;
