// The parts of a memory, wherever one is shown.
import { useCall } from "../lib/api.js";
import { date } from "../lib/format.js";
import { classes, html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { memoryTypes } from "../lib/labels.js";
import { href } from "../lib/router.js";
import { describeCode } from "../lib/server_messages.js";
import { Badge, Time } from "./data.js";

const TAGS_IN_A_LINE = 4;
const NAMED_CHARACTERS = 60;
const TEAM_NOTE = "team note ";
const QUOTED_CODE = /(?<!`)`([^`\n]+)`(?!`)/;
/** Not the stars of a glob, which follow a slash or a backtick. */
const BOLD = /(?<=^|\s)\*\*([^\s*/][^*\n]*)\*\*/;
const MEMORY_ID = /\b([mt]_\w{12})\b/;

/** Splits at a pattern with one group, and wraps what the group matched. */
const wrapping = (text, pattern, matched, rest = (part) => part) =>
  text.split(pattern).map((part, place) => (place % 2 ? matched(part) : rest(part)));

function highlighter(words) {
  if (!words?.length) return (text) => text;
  // Beside longer words, the likes of "to" and "of" are only noise.
  const telling = words.filter((word) => !/^[a-z]{1,2}$/.test(word));
  const longestFirst = (telling.length ? telling : words).toSorted((a, b) => b.length - a.length);
  const any = longestFirst.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  // Not inside a longer word, in the scripts that put spaces between words.
  const letter = "[\\p{sc=Latin}\\p{sc=Cyrillic}\\p{sc=Greek}]";
  const pattern = new RegExp(`(?<!${letter})(${any})(?!${letter})`, "u");
  return (text) => wrapping(text, pattern, (word) => html`<mark>${word}</mark>`);
}

/** Text as it was saved, with `code` set as code and `words` marked. `bold` also reads `**`. */
export function Prose({ text, words, clamp, bold }) {
  const marked = highlighter(words);
  const withCode = (part) =>
    wrapping(part, QUOTED_CODE, (code) => html`<code>${marked(code)}</code>`, marked);
  const strong = (part) => html`<strong>${withCode(part)}</strong>`;
  return html`<p class=${classes("memory-text", clamp ? "clamp" : "prose")}>
    ${bold ? wrapping(text, BOLD, strong, withCode) : withCode(text)}
  </p>`;
}

/** A hit's passage, with the title that it starts with set apart. */
export function Passage({ memory: { title, passage, matched_words: words }, clamp }) {
  const hasTitle = title && passage.startsWith(title);
  const text = hasTitle ? passage.slice(title.length).trimStart() : passage;
  return html`${hasTitle && html`<strong class="clamp">${highlighter(words)(title)}</strong>`}<${Prose}
      clamp=${clamp}
      text=${text}
      words=${words}
    />`;
}

/** The start of a memory, issue or task, by which a message names it. */
export function nameOf({ title, content }) {
  const characters = [...(title || content.slice(0, 1000)).replace(/\s+/g, " ").trim()];
  const rest = characters.splice(NAMED_CHARACTERS);
  return `${characters.join("")}${rest.length ? "…" : ""}`;
}

/** A link that shows the memory's text, or its id if it is not in the store. */
export function MemoryLink({ id }) {
  const content = useCall("excerpts", { ids: [id] }).data?.memories[id]?.text;
  return html`<a href=${href("memories", { id })}
    >${content ? nameOf({ content }) : html`<code>${id}</code>`}</a
  >`;
}

/** A mark for people, with the memory that it names as a link. Any other is about its code. */
export function Remark({ mark }) {
  const [start, id, rest] = mark.split(MEMORY_ID);
  const name = id && html`<${MemoryLink} id=${id} />`;
  if (start === "superseded by a note since forgotten")
    return t("Superseded by a memory that was forgotten");
  if (start === "superseded by ")
    return t("Superseded by {name} on {day}", { name, day: date(rest.slice(-10)) });
  if (start === "disagrees with newer ")
    return t("Disagrees with a newer memory: {name}", { name });
  if (start === "disagrees with older ")
    return t("Disagrees with an older memory: {name}", { name });
  if (start === "same subject as newer ")
    return t("A newer memory is on the same subject: {name}", { name });
  if (start === "in conflict with its edited original ")
    return t("Its original was edited too: {name}", { name });
  if (start === "edited since shared") return t("Edited since it was shared");
  return html`<${Prose} text=${describeCode(mark.replace(/^stale: /, ""))} />`;
}

export const hasMark = (memory, start) => memory.marks.some((mark) => mark.startsWith(start));

/** By how a mark starts. */
const badges = () => ({
  pinned: { tone: "accent", icon: "pin", children: t("Pinned") },
  user: { tone: "info", icon: "user", children: t("All projects") },
  archived: { icon: "archive", children: t("Archived") },
  episode: { children: t("Episode") },
  summary: { children: t("Summary") },
  superseded: { icon: "replace", children: t("Superseded") },
  [TEAM_NOTE]: { tone: "info", icon: "file-text", children: t("Team note") },
  "not approved by the user": { tone: "warn", children: t("Not approved") },
  shared: { tone: "info", children: t("Shared") },
  stale: { tone: "warn", children: t("Stale") },
  disagrees: { tone: "warn", children: t("Disagreeing") },
  "in conflict": { tone: "warn", children: t("Edited twice") },
});

/** The marks that say more than their badge does. */
export const remarks = (memory) =>
  memory.marks.filter((mark) => !Object.hasOwn(badges(), mark) && !mark.startsWith(TEAM_NOTE));

/** The file in the working tree, if it is a team note. */
export const teamFile = (memory) =>
  memory.marks.find((mark) => mark.startsWith(TEAM_NOTE))?.slice(TEAM_NOTE.length);

export const Marks = ({ memory }) =>
  Object.entries(badges())
    .filter(([start]) => hasMark(memory, start))
    .map(([, badge]) => html`<${Badge} ...${badge} />`);

export const TagLink = ({ name }) =>
  html`<a class="tag" href=${href("memories", { tag: name })}>${name}</a>`;

export function Byline({ memory }) {
  const hidden = memory.tags.length - TAGS_IN_A_LINE;
  return html`
    <div class="byline">
      <span class="kind">${memoryTypes()[memory.memory_type]}</span>
      <${Time} at=${memory.created_at} />
      ${memory.tags.slice(0, TAGS_IN_A_LINE).map((name) => html`<span class="tag">${name}</span>`)}
      ${hidden > 0 && html`<span>${t("+{count}", { count: hidden })}</span>`}
      <${Marks} memory=${memory} />
    </div>
  `;
}
