import { useId } from "preact/hooks";
import { html } from "../lib/html.js";
import { Icon } from "./icon.js";

const optionsOf = (options) => (Array.isArray(options) ? options : Object.entries(options));

/** `options` is `{value: label}` or a list of such pairs. `onChange` gets the value. */
export function Select({ options, value, defaultValue, onChange, label, ...rest }) {
  const option = ([key, text]) =>
    html`<option value=${key} defaultSelected=${key === defaultValue}>${text}</option>`;
  return html`
    <span class="select">
      <select
        aria-label=${label}
        value=${value}
        onChange=${(event) => onChange?.(event.target.value)}
        ...${rest}
      >
        ${optionsOf(options).map(option)}
      </select>
      <${Icon} name="chevron-down" />
    </span>
  `;
}

/** A labelled input; with `rows` a text area, and with `options` a choice. */
export function Field({ label, hint, ...input }) {
  const id = useId();
  const control = input.options ? Select : input.rows ? "textarea" : "input";
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      <${control} id=${id} aria-describedby=${hint && `${id}-hint`} ...${input} />
      ${hint && html`<p class="hint" id="${id}-hint">${hint}</p>`}
    </div>
  `;
}

/** `onChange` gets whether it is ticked. */
export const Checkbox = ({ label, onChange, ...input }) => html`
  <label class="checkbox">
    <input type="checkbox" onChange=${(event) => onChange?.(event.target.checked)} ...${input} />
    <span>${label}</span>
  </label>
`;

/** A few exclusive choices side by side. */
export function Segmented({ label, options, value, onChange }) {
  const name = useId();
  const choice = ([key, text]) => html`
    <label>
      <input type="radio" name=${name} checked=${key === value} onChange=${() => onChange(key)} />
      <span>${text}</span>
    </label>
  `;
  return html`
    <div class="segmented" role="radiogroup" aria-label=${label}>
      ${optionsOf(options).map(choice)}
    </div>
  `;
}

/** The `/` key comes here. `onInput` gets the text. */
export const SearchBox = ({ label, value, onInput, ...input }) => html`
  <div class="search-box" role="search">
    <${Icon} name="search" />
    <input
      type="search"
      aria-label=${label}
      placeholder=${label}
      autocomplete="off"
      spellcheck=${false}
      value=${value ?? ""}
      onInput=${(event) => onInput(event.target.value)}
      ...${input}
    />
    <kbd aria-hidden="true">/</kbd>
  </div>
`;
