import { useEffect, useRef, useState } from "preact/hooks";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { go, href, route } from "../lib/router.js";
import { session, signIn } from "../lib/session.js";
import { useStore } from "../lib/store.js";
import { Button, Command, ErrorNote, Field, Segmented, Skeleton, useSubmit } from "../ui/index.js";
import { Brand } from "./brand.js";
import { Preferences } from "./preferences.js";

/** Spends the code of a one-time link, and takes it out of the address and the history. */
function useOneTimeLink() {
  const { page, params } = useStore(route);
  const [state, setState] = useState({});
  useEffect(() => {
    if (page !== "signin" || state.busy) return;
    if (params.code) {
      setState({ busy: true });
      go(href("signin"), { replace: true });
      signIn({ code: params.code }).then(
        () => setState({}),
        (error) => setState({ error }),
      );
    } else {
      go(href(""), { replace: true });
    }
  }, [page, params.code, state.busy]);
  return { busy: state.busy || page === "signin", error: state.error };
}

function Credentials({ linkError }) {
  const hasPassword = session.get().password_set;
  const [way, setWay] = useState(hasPassword ? "password" : "token");
  const { submit, busy, error = linkError } = useSubmit((values) => signIn({ [way]: values[way] }));
  const form = useRef(null);
  useEffect(() => form.current.elements[way].focus(), []);
  const ways = { password: t("Password"), token: t("Access token") };
  return html`
    <form ref=${form} class="stack" onSubmit=${submit}>
      ${error && html`<${ErrorNote} error=${error} />`}
      ${
        hasPassword &&
        html`<${Segmented}
          label=${t("Way to sign in")}
          options=${ways}
          value=${way}
          onChange=${setWay}
        />`
      }
      <${Field}
        key=${way}
        label=${ways[way]}
        name=${way}
        type="password"
        autocomplete=${way === "password" ? "current-password" : "off"}
        required
      />
      <${Button} type="submit" kind="primary" busy=${busy}>${t("Sign in")}<//>
    </form>
    <div class="stack tight gate-link">
      <p class="hint">${t("Or run this in a terminal, for a link that signs you in:")}</p>
      <${Command} text="byheart web" />
    </div>
  `;
}

export function SignIn() {
  const link = useOneTimeLink();
  useEffect(() => {
    document.title = `${t("Sign in")} · byheart`;
  }, []);
  return html`
    <main class="gate">
      <${Brand} />
      <div class="card stack">
        <h1>${t("Sign in")}</h1>
        ${link.busy ? html`<${Skeleton} />` : html`<${Credentials} linkError=${link.error} />`}
      </div>
      <${Preferences} />
    </main>
  `;
}
