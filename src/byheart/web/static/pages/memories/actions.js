// What can be done to a memory, here and in the review.
import { list } from "../../lib/format.js";
import { html } from "../../lib/html.js";
import { t, tn } from "../../lib/i18n.js";
import { memoryTypes } from "../../lib/labels.js";
import { route, setParams } from "../../lib/router.js";
import { Checkbox, Field, act, showEdit, showForm, toast } from "../../ui/index.js";
import { Prose, nameOf } from "../../ui/memory.js";
import { closePanel } from "../../ui/split.js";

const COMMA = /[,，、]/;

/** A tag that the memory has stays whole, even if it holds a comma. */
function tagsIn(text, known = []) {
  const whole = known.filter((tag) => COMMA.test(tag) && text.includes(tag));
  const rest = whole.reduce((left, tag) => left.replace(tag, ""), text);
  return [
    ...whole,
    ...rest
      .split(COMMA)
      .map((tag) => tag.trim())
      .filter(Boolean),
  ];
}

/** Reverses the change that gave this result, unless another has followed it. */
export const undoing = ({ id, updated_at: at }) => ["undo", { id, at }];

export const savedMessage = (memory) => t("Saved “{name}”", { name: nameOf(memory) });

function Fields({ memory = {} }) {
  const { content, title, tags = [], memory_type: type = "" } = memory;
  const types = type ? memoryTypes() : { "": t("Automatic"), ...memoryTypes() };
  return html`
    <${Field} label=${t("Text")} name="content" rows="7" defaultValue=${content} required />
    <${Field}
      label=${t("Title (optional)")}
      name="title"
      defaultValue=${title ?? ""}
      autocomplete="off"
    />
    <div class="grid small">
      <${Field}
        label=${t("Tags")}
        name="tags"
        defaultValue=${tags.join(", ")}
        hint=${t("With commas between them.")}
        autocomplete="off"
      />
      <${Field} label=${t("Type")} name="type" options=${types} defaultValue=${type} />
    </div>
  `;
}

async function remember({ content, title, tags, type }, more, old) {
  const note = {
    content,
    title: title || undefined,
    tags: tagsIn(tags, old?.tags),
    type: type || undefined,
  };
  const isNew = ({ action }) => action === "created";
  function done(result) {
    if (old) return t("Superseded “{name}”", { name: nameOf(old) });
    return isNew(result) ? savedMessage(note) : t("That was already known");
  }
  const undo = (result) =>
    old && isNew(result) && ["undo", { id: result.id, at: result.created_at }];
  const saved = await act("remember", { ...note, ...more }, { done, undo });
  setParams({ id: saved.id, tab: "" });
}

export function add() {
  const hasProject = Boolean(route.get().params.project);
  showForm({
    title: t("Add a memory"),
    submit: t("Save"),
    wide: true,
    body: html`
      <${Fields} />
      <div class="row wide">
        <${Checkbox} name="pinned" label=${t("Pin it to every briefing")} />
        <${Checkbox}
          name="everywhere"
          label=${t("It holds in all projects")}
          defaultChecked=${!hasProject}
          disabled=${!hasProject}
        />
      </div>
    `,
    run: ({ pinned, everywhere, ...values }) =>
      remember(values, {
        pinned: pinned && true, // unticked, it leaves the pin of a note that is known
        scope: everywhere || !hasProject ? "user" : "project",
      }),
  });
}

export function edit(memory) {
  const { id, content, title, tags, memory_type: type } = memory;
  showEdit({
    title: t("Edit the memory"),
    wide: true,
    body: html`<${Fields} memory=${memory} />`,
    seen: { content, title, tags, type },
    save(changes, seen) {
      if ("tags" in changes) changes.tags = tagsIn(changes.tags, tags);
      return act("edit", { id, ...changes, seen }, { done: savedMessage, undo: undoing });
    },
  });
}

export function supersede(memory) {
  const { id, scope, content, tags } = memory;
  showEdit({
    title: t("Supersede the memory"),
    submit: t("Supersede"),
    wide: true,
    body: html`
      <p class="muted">${t("Write what holds now. The old memory stays as dated history.")}</p>
      <${Fields} memory=${memory} />
    `,
    always: true,
    seen: { content, tags },
    save: ({ type }, seen, values) =>
      remember({ ...values, type }, { supersedes: [id], scope, seen }, memory),
  });
}

export function pin(memory) {
  const [{ id, pinned }, name] = [memory, nameOf(memory)];
  const done = pinned ? t("Unpinned “{name}”", { name }) : t("Pinned “{name}”", { name });
  return act("pin", { id, pinned: !pinned }, { done, undo: () => ["pin", { id, pinned }] });
}

export const restore = (memory) =>
  act("restore", { ids: [memory.id] }, { done: t("Restored “{name}”", { name: nameOf(memory) }) });

export function archive(memory) {
  const [ids, done] = [[memory.id], t("Archived “{name}”", { name: nameOf(memory) })];
  return act("archive", { ids }, { done, undo: () => ["restore", { ids }] });
}

export const undo = ({ id, at }) =>
  act(
    "undo",
    { id, at },
    { done: (memory) => t("Undid a change to “{name}”", { name: nameOf(memory) }) },
  );

export function confirm(memory, others = []) {
  const done = t("Confirmed “{name}”", { name: nameOf(memory) });
  return act(
    "confirm",
    { id: memory.id, beside: others.map(({ id }) => id) },
    { done, undo: undoing },
  );
}

/** Runs an operation that erases, and says what is beyond its reach. `name` is a lone memory's. */
export async function erase(operation, args, name) {
  const result = await act(operation, args, {
    done({ deleted, quoting }) {
      const count = deleted + quoting.length;
      if (name && count === 1) return t("Forgot “{name}”", { name });
      return tn("{count} memory erased", "{count} memories erased", count);
    },
  });
  warnOfCopies(result);
  return result;
}

export function warnOfCopies({ copies }) {
  if (!copies.length) return;
  toast(t("Copies may remain in: {places}", { places: list(copies) }), { tone: "info" });
}

/** After a form that erased: the notes that those had replaced stay, unless they are forgotten too. */
export function offerToEraseReplaced(result) {
  if (!result?.retired.length) return result;
  const excerpts = Object.values(result.retired_excerpts);
  return showForm({
    title: tn("Forget {count} memory?", "Forget {count} memories?", result.retired.length),
    submit: t("Forget"),
    danger: true,
    body: html`
      <p>${t("What you forgot had replaced the following, which is still stored as history.")}</p>
      ${excerpts.map((text) => html`<div class="inset"><${Prose} text=${text} /></div>`)}
    `,
    run: () => erase("forget", { memory_ids: result.retired }),
  }).then(() => result);
}

export const forget = (memory) =>
  void showForm({
    title: t("Forget this memory?"),
    submit: t("Forget"),
    danger: true,
    body: html`
      <div class="inset"><${Prose} clamp text=${memory.content.slice(0, 400)} /></div>
      <p>
        ${t("It is erased for good, with its history and whatever quotes it. Backups, exports and agents' transcripts keep their copies.")}
      </p>
    `,
    async run() {
      const result = await erase("forget", { id: memory.id }, nameOf(memory));
      closePanel();
      return result;
    },
  }).then(offerToEraseReplaced);
