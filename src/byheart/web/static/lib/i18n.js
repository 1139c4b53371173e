import { createPreference, createStore } from "./store.js";

export const LANGUAGES = {
  en: "English",
  "zh-CN": "简体中文",
  "zh-TW": "繁體中文",
  es: "Español",
  de: "Deutsch",
  fr: "Français",
  ja: "日本語",
};

/** A key of LANGUAGES, or "" to follow the browser. */
export const languageChoice = createPreference("language", "");
/** The language whose catalogue is loaded. */
export const language = createStore("en");

let catalogue = new Map();
let variant = "en";

/** Under a POSIX locale Chromium says en-US@posix, which Intl refuses. */
const browserLanguages = () => navigator.languages.map((tag) => tag.split("@")[0]);

function offered(tag) {
  const { language: code, script } = new Intl.Locale(tag).maximize();
  if (code === "zh") return script === "Hant" ? "zh-TW" : "zh-CN";
  return code in LANGUAGES ? code : undefined;
}

const wanted = () => languageChoice.get() || browserLanguages().map(offered).find(Boolean) || "en";

export async function loadLanguage() {
  const code = wanted();
  const messages = code === "en" ? {} : await fetchCatalogue(code);
  if (code !== wanted()) return;
  catalogue = new Map(Object.entries(messages));
  document.documentElement.lang = code;
  variant = browserLanguages().find((tag) => offered(tag) === code) ?? code;
  language.set(code);
}

async function fetchCatalogue(code) {
  const response = await fetch(`locales/${code}.json`);
  if (response.ok) return response.json();
  throw new Error(t("{language} could not be loaded.", { language: LANGUAGES[code] }));
}

/** The browser's own variant of the language, so that en-GB gets British dates. */
export const locale = () => variant;

/** Numbers are formatted. If a value is an element, the result is a list for a template. */
function filled(message, values) {
  const parts = message.split(/\{(\w+)\}/).map((part, place) => {
    if (place % 2 === 0) return part;
    const value = values[part] ?? `{${part}}`;
    return typeof value === "number" ? value.toLocaleString(locale()) : value;
  });
  return parts.every((part) => typeof part === "string") ? parts.join("") : parts;
}

/** Translates a message, which must be a literal so that it can be extracted. */
export function t(message, values = {}) {
  return filled(catalogue.get(message) || message, values);
}

/** The same for a plural. The count fills `{count}`. */
export function tn(one, many, count, values = {}) {
  const translated = catalogue.get(one);
  const forms = translated ?? [one, many];
  const isOne = new Intl.PluralRules(translated ? language.get() : "en").select(count) === "one";
  return filled(isOne ? forms[0] : forms.at(-1), { count, ...values });
}
