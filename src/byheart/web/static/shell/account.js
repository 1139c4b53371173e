import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { canWrite, changePassword, isOperator, session, signOut } from "../lib/session.js";
import { useStore } from "../lib/store.js";
import { Badge, Button, Field, showForm, toast } from "../ui/index.js";

function askForPassword({ password_set: hasPassword, needs_current_password: needsCurrent }) {
  showForm({
    title: hasPassword ? t("Change the password") : t("Set a password"),
    submit: t("Save"),
    body: html`
      ${
        needsCurrent
          ? html`<${Field}
              label=${t("Current password")}
              name="current"
              type="password"
              autocomplete="current-password"
            />`
          : html`<p>${t("With a password you can sign in without a link from the terminal.")}</p>`
      }
      <${Field}
        label=${t("New password")}
        name="chosen"
        type="password"
        autocomplete="new-password"
        hint=${t("At least 10 characters.")}
        required
      />
      <${Field}
        label=${t("New password again")}
        name="again"
        type="password"
        autocomplete="new-password"
        required
      />
    `,
    async run({ current, chosen, again }) {
      if (chosen !== again) throw new Error(t("The two new passwords differ."));
      await changePassword({ current: current || undefined, new: chosen });
      toast(t("Password saved"));
    },
  });
}

export function Account() {
  const known = useStore(session);
  return html`
    <div class="account">
      ${
        isOperator()
          ? html`<${Button}
              kind="quiet"
              small
              icon="key-round"
              onClick=${() => askForPassword(known)}
              >${t("Password")}<//
            >`
          : html`<${Badge} icon=${canWrite() ? "key-round" : "eye"}
              >${canWrite() ? known.token_name : t("Read-only")}<//
            >`
      }
      <${Button} kind="quiet" small icon="log-out" onClick=${signOut}>${t("Sign out")}<//>
    </div>
  `;
}
