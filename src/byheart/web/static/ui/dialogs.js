import { useId, useLayoutEffect, useRef, useState } from "preact/hooks";
import { classes, html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { createStore, useStore } from "../lib/store.js";
import { Button } from "./button.js";
import { Field } from "./fields.js";
import { ErrorNote, Note } from "./states.js";

const current = createStore(null);
let opened = 0;

/**
 * Opens `{title, body, submit, run, explain, danger, typed, wide}` as a modal form. `run` gets the
 * values of the named fields, and those that it opened with. If it throws, the form stays with the
 * error, or with the `{body, submit}` that `explain` gives for it. `typed` is a word that must be
 * typed first. Resolves to what `run` gave, or undefined if the form was cancelled.
 */
export const showForm = (form) =>
  new Promise((resolve) => current.set({ ...form, resolve, key: ++opened }));

export const closeForm = () => document.querySelector("dialog[open]")?.close();

const valuesOf = (form) => Object.fromEntries(new FormData(form));

/** `{submit, busy, error}` for a form whose values go to `run`. */
export function useSubmit(run) {
  const [state, setState] = useState({});
  async function submit(event) {
    event.preventDefault();
    if (state.busy) return;
    const values = valuesOf(event.currentTarget);
    setState({ busy: true });
    try {
      await run(values);
      setState({});
    } catch (error) {
      setState({ error });
    }
  }
  return { submit, ...state };
}

function FormDialog({ title, body, submit: action, run, explain, danger, typed, wide, resolve }) {
  const [dialog, result, initial, id] = [useRef(null), useRef(undefined), useRef({}), useId()];
  const [word, setWord] = useState("");
  const [isWarned, setWarned] = useState(false);
  const { submit, busy, error } = useSubmit(async (values) => {
    result.current = await run(values, initial.current);
    dialog.current?.close();
  });
  useLayoutEffect(() => {
    initial.current = valuesOf(dialog.current.querySelector("form"));
    dialog.current.showModal();
  }, []);
  const explained = error && explain?.(error);

  function closed() {
    if (current.get()?.resolve === resolve) current.set(null);
    resolve(result.current);
  }
  function guardTypedText(event) {
    const values = valuesOf(dialog.current.querySelector("form"));
    const isChanged = JSON.stringify(values) !== JSON.stringify(initial.current);
    if (busy || (isChanged && !isWarned)) event.preventDefault();
    setWarned(!busy);
  }
  function submitOnCtrlEnter(event) {
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
      event.currentTarget.querySelector("[type=submit]").click();
    }
  }

  return html`
    <dialog
      ref=${dialog}
      class=${classes(wide && "wide")}
      aria-labelledby=${id}
      onClose=${closed}
      onCancel=${guardTypedText}
    >
      <form
        class="stack"
        onSubmit=${submit}
        onKeyDown=${submitOnCtrlEnter}
        onInput=${() => setWarned(false)}
      >
        <h2 id=${id}>${title}</h2>
        ${typeof body === "string" ? html`<p>${body}</p>` : body}
        ${
          typed &&
          html`<${Field}
            label=${t("Type {word} to confirm", { word: html`<code>${typed}</code>` })}
            autocomplete="off"
            onInput=${(event) => setWord(event.target.value)}
          />`
        }
        ${error && (explained?.body ?? html`<${ErrorNote} error=${error} />`)}
        <div role="status" hidden=${!isWarned}>
          ${isWarned && html`<${Note} tone="warn">${t("Press Escape again to discard what you typed.")}<//>`}
        </div>
        <footer class="row end">
          <${Button} disabled=${busy} onClick=${closeForm}>${t("Cancel")}<//>
          <${Button}
            type="submit"
            kind=${danger ? "danger" : "primary"}
            busy=${busy}
            disabled=${Boolean(typed) && word.trim() !== typed}
            >${explained?.submit ?? action}<//
          >
        </footer>
      </form>
    </dialog>
  `;
}

export function Dialogs() {
  const form = useStore(current);
  return form && html`<${FormDialog} ...${form} />`;
}
