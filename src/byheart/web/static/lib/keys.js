export const isTyping = ({ target }) =>
  target.matches("textarea, select, input:not([type=checkbox])");

/** A container's `onKeyDown`: the arrows, Home and End move among its `data-item` elements. */
export function arrowKeys(event) {
  if (isTyping(event) || event.altKey || event.ctrlKey || event.metaKey) return;
  const items = [...event.currentTarget.querySelectorAll("[data-item]")];
  const row = event.target.closest("li, tr");
  const at = items.findIndex((item) => row?.contains(item));
  const to = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: items.length - 1 }[event.key];
  if (!items[to]) return;
  event.preventDefault();
  items[to].focus();
}
