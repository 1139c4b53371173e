import { locale } from "./i18n.js";

const SECONDS_IN = { year: 31536000, month: 2592000, day: 86400, hour: 3600, minute: 60 };
const SIZES = ["byte", "kilobyte", "megabyte", "gigabyte", "terabyte"];

const formatters = new Map();

/** Making a formatter costs far more than using one. */
function formatter(kind, options = {}) {
  const key = JSON.stringify([kind, locale(), options]);
  if (!formatters.has(key)) formatters.set(key, new Intl[kind](locale(), options));
  return formatters.get(key);
}

export const number = (value, options) => formatter("NumberFormat", options).format(value);
export const percent = (share) => number(share, { style: "percent" });
export const list = (words) => formatter("ListFormat").format(words);

export function bytes(count) {
  const power = Math.min(Math.floor(Math.log10(count || 1) / 3), SIZES.length - 1);
  const unitDisplay = power ? "short" : "long";
  const options = { style: "unit", unit: SIZES[power], unitDisplay, maximumFractionDigits: 1 };
  return number(count / 1000 ** power, options);
}

/** A bare day is a local one, where `new Date` would read it as UTC. */
const moment = (when) => new Date(/^\d{4}-\d\d-\d\d$/.test(when) ? `${when}T00:00` : when);

export const date = (when, options = { dateStyle: "medium" }) =>
  formatter("DateTimeFormat", options).format(moment(when));
export const dateTime = (when) => date(when, { dateStyle: "medium", timeStyle: "short" });

/** "3 days ago", or "in 2 hours". */
export function relative(when) {
  const seconds = (moment(when) - Date.now()) / 1000;
  const words = formatter("RelativeTimeFormat", { numeric: "auto" });
  const unit = Object.keys(SECONDS_IN).find((name) => Math.abs(seconds) >= SECONDS_IN[name]);
  if (!unit) return words.format(0, "second");
  return words.format(Math.round(seconds / SECONDS_IN[unit]), unit);
}

export const seconds = (count) =>
  number(count, { style: "unit", unit: "second", maximumFractionDigits: 1 });
