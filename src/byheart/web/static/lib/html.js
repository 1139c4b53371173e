import htm from "htm";
import { h } from "preact";

/** Values in a template become text or properties, never markup. */
export const html = htm.bind(h);

export const classes = (...names) => names.filter(Boolean).join(" ");
