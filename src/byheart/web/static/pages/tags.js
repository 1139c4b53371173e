import { useState } from "preact/hooks";
import { call, useCall } from "../lib/api.js";
import { number } from "../lib/format.js";
import { html } from "../lib/html.js";
import { t, tn } from "../lib/i18n.js";
import { href, offsetOf, setParams } from "../lib/router.js";
import { canWrite } from "../lib/session.js";
import {
  Button,
  Card,
  Empty,
  Field,
  Loaded,
  Meter,
  Page,
  Pager,
  SearchBox,
  Segmented,
  Table,
  act,
  showForm,
} from "../ui/index.js";
import { erase, offerToEraseReplaced } from "./memories/actions.js";

const PAGE = 50;

const changed = {
  done: ({ changed: count }) => tn("{count} memory changed", "{count} memories changed", count),
};

const Named = ({ tags }) =>
  html`<p class="inset row">${tags.map((name) => html`<span class="tag">${name}</span>`)}</p>`;

const rename = (tag) =>
  showForm({
    title: t("Rename the tag"),
    submit: t("Rename"),
    body: html`<${Field}
      label=${t("New name")}
      name="to"
      defaultValue=${tag}
      hint=${t("If that tag exists, the two are merged.")}
      autocomplete="off"
      required
    />`,
    run: ({ to }) => act("rename_tag", { tag, to }, changed),
  });

const merge = (tags) =>
  showForm({
    title: t("Merge the tags"),
    submit: t("Merge"),
    body: html`<${Named} tags=${tags} /><${Field}
        label=${t("Into the tag")}
        name="into"
        defaultValue=${tags[0]}
        autocomplete="off"
        required
      />`,
    run: ({ into }) => act("merge_tags", { tags, into }, changed),
  });

const remove = (tags) =>
  showForm({
    title: tn("Delete {count} tag?", "Delete {count} tags?", tags.length),
    submit: t("Delete"),
    danger: true,
    body: html`<${Named} tags=${tags} />
      <p>${t("The memories stay. Each keeps the change in its history.")}</p>`,
    run: () => act("remove_tags", { tags }, changed),
  });

/** Erases the very memories that were counted, not those tagged in the meantime. */
async function forgetTagged(tags) {
  const { ids, quoting } = await call("preview_forget", { tags, any_tag: true });
  const count = ids.length + quoting.length;
  return showForm({
    title: tn("Forget {count} memory?", "Forget {count} memories?", count),
    submit: t("Forget"),
    danger: true,
    typed: String(count),
    body: html`<${Named} tags=${tags} />
      <p>
        ${t("Every memory with one of these tags is erased for good, with whatever quotes it. That includes archived ones, and those that hold in all projects.")}
      </p>`,
    run: () => erase("forget", { memory_ids: ids }),
  }).then(offerToEraseReplaced);
}

function Selection({ tags, clear }) {
  const run = (action) => async () => (await action(tags)) && clear();
  return html`
    <div class="selection row" role="group" aria-label=${t("Selected tags")}>
      <strong>${tn("{count} tag selected", "{count} tags selected", tags.length)}</strong>
      <${Button} small icon="git-merge" disabled=${tags.length < 2} onClick=${run(merge)}
        >${t("Merge")}<//
      >
      <${Button} small icon="trash" onClick=${run(remove)}>${t("Delete")}<//>
      <${Button} small kind="quiet warns" onClick=${run(forgetTagged)}
        >${t("Forget their memories")}<//
      >
      <${Button} small kind="quiet" icon="x" label=${t("Clear the selection")} onClick=${clear} />
    </div>
  `;
}

/** A count that leads to the memories. `state` is a field of a tag, and a filter of Memories. */
const retiredColumn = (state, title) => ({
  title,
  kind: "number",
  cell: (tag) =>
    tag[state] > 0 &&
    html`<a href=${href("memories", { tag: tag.name, [state]: 1 })}>${number(tag[state])}</a>`,
});

function TagTable({ tags, selected, setSelected }) {
  const most = Math.max(1, ...tags.map(({ count }) => count));
  const toggle = (name) =>
    setSelected(
      selected.includes(name) ? selected.filter((one) => one !== name) : [...selected, name],
    );
  const renameOne = async (name) =>
    (await rename(name)) && setSelected(selected.filter((one) => one !== name));
  const columns = [
    canWrite() && {
      title: t("Selected"),
      kind: "tick",
      cell: ({ name }) =>
        html`<input
          type="checkbox"
          data-item
          aria-label=${t("Select {tag}", { tag: name })}
          checked=${selected.includes(name)}
          onChange=${() => toggle(name)}
        />`,
    },
    {
      title: t("Tag"),
      kind: "main",
      cell: ({ name }) =>
        html`<a
          class="plain"
          data-item=${canWrite() ? undefined : ""}
          href=${href("memories", { tag: name })}
          >${name}</a
        >`,
    },
    {
      title: t("Memories"),
      kind: "number",
      cell: ({ count }) =>
        html`<span class="tally"
          ><${Meter} value=${count / most} /><span>${number(count)}</span></span
        >`,
    },
    retiredColumn("archived", t("Archived")),
    retiredColumn("superseded", t("Superseded")),
    canWrite() && {
      title: t("Actions"),
      kind: "actions",
      cell: ({ name }) =>
        html`<${Button}
          kind="quiet"
          small
          icon="pencil"
          label=${t("Rename {tag}", { tag: name })}
          onClick=${() => renameOne(name)}
        />`,
    },
  ];
  return html`<${Card} flush
    ><${Table} label=${t("Tags")} columns=${columns} rows=${tags} rowKey=${({ name }) => name}
  /><//>`;
}

export default function Tags({ params }) {
  const [selected, setSelected] = useState([]);
  const { q: search, order } = params;
  const query = useCall(
    "list_tags",
    { search, order, limit: PAGE, offset: offsetOf(params) },
    { delay: search ? 120 : 0 },
  );
  const list = ({ tags, total, offset }) =>
    total
      ? html`<${TagTable} tags=${tags} selected=${selected} setSelected=${setSelected} /><${Pager}
            offset=${offset}
            size=${PAGE}
            total=${total}
          />`
      : html`<${Empty} icon="tags" title=${search ? t("No tag matches") : t("No tags yet")}
          >${t("Tags are given when a memory is saved or edited.")}<//
        >`;
  return html`
    <${Page}
      title=${t("Tags")}
      lead=${t("The tags of this project's memories, and of those that hold in all projects.")}
    >
      <div class="row toolbar">
        <${SearchBox}
          label=${t("Find a tag")}
          value=${search}
          onInput=${(q) => setParams({ q, offset: "" }, { replace: true })}
        />
        <${Segmented}
          label=${t("Order")}
          options=${{ "": t("Most used"), name: t("By name") }}
          value=${order ?? ""}
          onChange=${(next) => setParams({ order: next, offset: "" })}
        />
      </div>
      <${Loaded} query=${query}>${list}<//>
      ${selected.length > 0 && html`<${Selection} tags=${selected} clear=${() => setSelected([])} />`}
    <//>
  `;
}
