import { createPreference, createStore } from "./store.js";

const systemIsDark = matchMedia("(prefers-color-scheme: dark)");

/** "system", "light" or "dark". */
export const themeChoice = createPreference("theme", "system");
/** What is shown: "light" or "dark". */
export const theme = createStore("light");

function apply() {
  const system = systemIsDark.matches ? "dark" : "light";
  const shown = themeChoice.get() === "system" ? system : themeChoice.get();
  document.documentElement.dataset.theme = shown;
  theme.set(shown);
}

/** A colour token, such as "--accent", as `rgb(…)` for a canvas. */
export function colourOf(token) {
  const probe = document.body.appendChild(document.createElement("span"));
  probe.style.color = `var(${token})`;
  const { color } = getComputedStyle(probe);
  probe.remove();
  return color;
}

themeChoice.subscribe(apply);
systemIsDark.addEventListener("change", apply);
apply();
