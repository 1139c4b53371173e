import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useCall } from "../../lib/api.js";
import { html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { memoryTypes } from "../../lib/labels.js";
import { setParams } from "../../lib/router.js";
import { Badge, Button, Checkbox, Field, SearchBox } from "../../ui/index.js";

const FILTERS = [
  "type",
  "scope",
  "tag",
  "since",
  "until",
  "session",
  "pinned",
  "archived",
  "superseded",
  "episodes",
];
const FROM_THE_TOP = { offset: "", more: "" };

const inUse = (params) => FILTERS.filter((name) => params[name]);
export const isFiltered = (params) => inUse(params).length > 0;

/** The address's filters as an operation's arguments. */
export function selectionOf({ type, scope, tag, since, until, session, ...flags }) {
  const ticked = ["pinned", "archived", "superseded", "episodes"].map((name) => [
    name,
    Boolean(flags[name]),
  ]);
  return { type, scope, tags: tag && [tag], since, until, session, ...Object.fromEntries(ticked) };
}

const setter = (name) => (value) =>
  setParams({ [name]: value === true ? 1 : value, ...FROM_THE_TOP });

/** Suggests as you type, and filters once you have chosen. */
function TagField({ tag = "" }) {
  const [typed, setTyped] = useState(tag);
  useLayoutEffect(() => setTyped(tag), [tag]);
  const known = useCall("list_tags", { search: typed, limit: 20 }, { delay: 150 });
  return html`
    <${Field}
      label=${t("Tag")}
      list="known-tags"
      autocomplete="off"
      value=${typed}
      hint=${known.error?.message}
      onInput=${(event) => setTyped(event.target.value)}
      onChange=${(event) => setter("tag")(event.target.value.trim())}
    />
    <datalist id="known-tags">
      ${known.data?.tags.map(({ name }) => html`<option value=${name} />`)}
    </datalist>
  `;
}

function Choices({ params }) {
  const choice = (name, label, options) =>
    html`<${Field}
      label=${label}
      options=${options}
      value=${params[name] ?? ""}
      onChange=${setter(name)}
    />`;
  const day = (name, label) =>
    html`<${Field}
      label=${label}
      type="date"
      value=${params[name] ?? ""}
      onChange=${(event) => setter(name)(event.target.value)}
    />`;
  const flag = (name, label) =>
    html`<${Checkbox} label=${label} checked=${Boolean(params[name])} onChange=${setter(name)} />`;
  const scopes = { "": t("Any"), project: t("This project"), user: t("All projects") };
  const clear = () =>
    setParams({ ...Object.fromEntries(FILTERS.map((name) => [name, ""])), ...FROM_THE_TOP });

  return html`
    <div id="filters" class="filters stack">
      <div class="grid small">
        ${choice("type", t("Type"), { "": t("Any"), ...memoryTypes() })}
        ${choice("scope", t("Holds in"), scopes)}
        <${TagField} tag=${params.tag} />
        ${day("since", t("From"))} ${day("until", t("Until"))}
      </div>
      <div class="row apart">
        <div class="row wide">
          ${flag("pinned", t("Only pinned"))} ${flag("archived", t("Only archived"))}
          ${flag("superseded", t("Only superseded"))}
          ${flag("episodes", t("Include past conversations"))}
          ${params.session && flag("session", t("Only session {id}", { id: params.session }))}
        </div>
        <${Button} kind="quiet" small disabled=${!isFiltered(params)} onClick=${clear}
          >${t("Clear the filters")}<//
        >
      </div>
    </div>
  `;
}

export function Filters({ params }) {
  const [isOpen, setOpen] = useState(isFiltered(params));
  const box = useRef(null);
  const count = inUse(params).length;

  useLayoutEffect(() => {
    if (!params.focus) return;
    box.current.focus();
    setParams({ focus: "" }, { replace: true });
  }, [params.focus]);

  function intoTheList(event) {
    if (event.key !== "ArrowDown" || event.isComposing) return;
    event.preventDefault();
    document.querySelector(".rows [data-item]")?.focus();
  }

  return html`
    <div class="row toolbar">
      <${SearchBox}
        ref=${box}
        label=${t("Search by meaning or by word")}
        value=${params.q}
        onInput=${(q) => setParams({ q, ...FROM_THE_TOP }, { replace: true })}
        onKeyDown=${intoTheList}
      />
      <${Button} icon="list-filter" aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
        ${t("Filters")}${count > 0 && html`<${Badge} tone="accent">${count}<//>`}
      <//>
    </div>
    ${isOpen && html`<${Choices} params=${params} />`}
  `;
}
