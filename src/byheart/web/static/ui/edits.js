// Forms that change something which an agent may be changing too.
import { useLayoutEffect, useRef } from "preact/hooks";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { showForm } from "./dialogs.js";
import { Note } from "./states.js";

/** Both versions of a field, under the label and in the words of its control. */
function Versions({ field, current, yours }) {
  const { elements } = document.querySelector("dialog[open] form");
  const control = elements[field] ?? elements.content;
  const shown = (value) =>
    [...(control.options ?? [])].find((option) => option.value === value)?.text ??
    [value ?? ""].flat().join("\n");
  const version = (heading, value) => html`
    <div class="stack tight">
      <h3 class="eyebrow">${heading}</h3>
      <p class="inset prose">${shown(value) || "–"}</p>
    </div>
  `;
  const name = control.labels[0].textContent;
  return html`
    <div class="grid small">
      ${version(t("{field}: as it is now", { field: name }), current)}
      ${version(t("{field}: your version", { field: name }), yours)}
    </div>
  `;
}

function Refusal({ error }) {
  const place = useRef(null);
  useLayoutEffect(() => place.current.scrollIntoView({ block: "start" }), []);
  return html`
    <div class="stack" ref=${place}>
      <${Note} tone="bad">
        ${error.message}${" "}${t("Your text is still in the form. Add what you want to keep of the other version, since saving replaces it.")}
      <//>
      ${error.conflicts.map((conflict) => html`<${Versions} ...${conflict} />`)}
    </div>
  `;
}

/**
 * Opens a form as `showForm` does. `save(changes, seen, values)` gets the fields that were changed
 * in it, with "" for an unticked box, and is not called if there are none, unless `always` is set.
 * It passes `seen`, the fields as they were read, on to the server. If the server refuses, the form
 * shows both versions, and from then on the other version counts as seen.
 */
export function showEdit({ seen, save, always, ...form }) {
  async function run(values, initial) {
    const changed = Object.keys({ ...initial, ...values }).filter(
      (name) => values[name] !== initial[name],
    );
    if (!changed.length && !always) return;
    const changes = Object.fromEntries(changed.map((name) => [name, values[name] ?? ""]));
    try {
      return await save(changes, seen, values);
    } catch (error) {
      for (const { field, current } of error.conflicts ?? []) seen = { ...seen, [field]: current };
      throw error;
    }
  }
  const explain = (error) =>
    error.conflicts && { body: html`<${Refusal} error=${error} />`, submit: t("Save my version") };
  return showForm({ submit: t("Save"), ...form, run, explain });
}
