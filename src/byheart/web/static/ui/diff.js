import { diffArrays } from "diff/array";
import { useMemo } from "preact/hooks";
import { html } from "../lib/html.js";

const PATIENCE_MS = 100;

// The segmenter also finds the words of languages that are written without spaces.
const segmenter = new Intl.Segmenter(undefined, { granularity: "word" });
const words = (text) => Array.from(segmenter.segment(text), ({ segment }) => segment);

/** Texts too far apart to compare quickly are shown whole, one after the other. */
const changes = (before, after) =>
  diffArrays(words(before), words(after), { timeout: PATIENCE_MS }) ?? [
    { removed: true, value: [before] },
    { added: true, value: [after] },
  ];

/** Joins changes that only a space keeps apart, which read better as one. */
function runs(parts) {
  const joined = [];
  parts.forEach(({ added, removed, value }, place) => {
    const text = value.join("");
    const isGap = !added && !removed && text === " " && place > 0 && place < parts.length - 1;
    if (!added && !removed && !isGap) return joined.push({ same: text });
    if (!joined.length || "same" in joined.at(-1)) joined.push({ gone: "", come: "" });
    if (!added) joined.at(-1).gone += text;
    if (!removed) joined.at(-1).come += text;
  });
  return joined;
}

export function Diff({ before, after }) {
  const parts = useMemo(() => runs(changes(before, after)), [before, after]);
  const part = ({ same, gone, come }) =>
    same ?? [gone && html`<del>${gone}</del>`, come && html`<ins>${come}</ins>`];
  return html`<p class="diff prose">${parts.map(part)}</p>`;
}
