import { html } from "../lib/html.js";
import { LANGUAGES, languageChoice, loadLanguage, t } from "../lib/i18n.js";
import { useStore } from "../lib/store.js";
import { themeChoice } from "../lib/theme.js";
import { Icon, Segmented, Select, toastError } from "../ui/index.js";

const Pictured = ({ icon, name }) =>
  html`<span title=${name}><${Icon} name=${icon} /><span class="unseen">${name}</span></span>`;

async function chooseLanguage(code) {
  const before = languageChoice.get();
  languageChoice.set(code);
  try {
    await loadLanguage();
    // A new language draws everything anew, this control too.
    requestAnimationFrame(() => document.querySelector(".language select").focus());
  } catch (error) {
    languageChoice.set(before);
    toastError(error);
  }
}

export const Preferences = () => html`
  <div class="preferences">
    <span class="language">
      <${Icon} name="languages" />
      <${Select}
        label=${t("Language")}
        options=${{ "": t("Automatic"), ...LANGUAGES }}
        value=${useStore(languageChoice)}
        onChange=${chooseLanguage}
      />
    </span>
    <${Segmented}
      label=${t("Theme")}
      options=${{
        system: html`<${Pictured} icon="monitor" name=${t("System theme")} />`,
        light: html`<${Pictured} icon="sun" name=${t("Light")} />`,
        dark: html`<${Pictured} icon="moon" name=${t("Dark")} />`,
      }}
      value=${useStore(themeChoice)}
      onChange=${themeChoice.set}
    />
  </div>
`;
