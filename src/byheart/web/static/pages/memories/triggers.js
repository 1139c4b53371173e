// When a memory is delivered unasked.
import { html } from "../../lib/html.js";
import { t } from "../../lib/i18n.js";
import { Field, act, showEdit } from "../../ui/index.js";

export function editTriggers({ id, triggers, guards, subtree }) {
  const examples = html`<code>command:make seed</code>, <code>file:*.sql</code>,${" "}<code
      >error:ECONNRESET</code
    >`;
  showEdit({
    title: t("When agents get this memory"),
    body: html`
      <${Field}
        label=${t("Triggers")}
        name="triggers"
        rows="3"
        defaultValue=${triggers.join("\n")}
        hint=${t("One on each line, such as {examples}.", { examples })}
      />
      <${Field}
        label=${t("Guards")}
        name="guards"
        rows="3"
        defaultValue=${guards.join("\n")}
        hint=${t("A guard is a trigger that also stops the first matching call.")}
      />
      <${Field}
        label=${t("Only in the folder")}
        name="subtree"
        defaultValue=${subtree ?? ""}
        autocomplete="off"
      />
    `,
    seen: { triggers, guards, subtree },
    save(changes, seen) {
      const lists = {
        triggers: changes.triggers?.split("\n"),
        guards: changes.guards?.split("\n"),
      };
      return act("edit", { id, ...changes, ...lists, seen }, { done: t("Memory saved") });
    },
  });
}
