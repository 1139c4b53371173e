// All that a page shows is in the address: #/memories?project=p_1&q=deploy&id=m_2
import { createStore, useStore } from "./store.js";

/**
 * The desktop window opens the page with `?window`. Its history is on disk, where the user cannot
 * clear it, so there the address has only the project and a random name for the other parameters.
 */
const isWindow = location.search === "?window";
const [names, queries] = [new Map(), new Map()];

function nameOf(query) {
  if (!names.has(query)) {
    names.set(query, crypto.randomUUID());
    queries.set(names.get(query), query);
  }
  return names.get(query);
}

const queryOf = (params) =>
  String(new URLSearchParams(Object.entries(params).filter(([, value]) => value)));
const paramsOf = (query) => Object.fromEntries(new URLSearchParams(query));

function read() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  const { view, ...params } = paramsOf(query);
  return { page, params: { ...params, ...paramsOf(queries.get(view)) } };
}

export const route = createStore(read());
addEventListener("hashchange", () => route.set(read()));

export const useParams = () => useStore(route).params;

/** A link to a page of the current project. Empty parameters are left out. */
export function href(page, params = {}) {
  const { project, ...rest } = { project: route.get().params.project, ...params };
  const hidden = isWindow && queryOf(rest);
  const query = queryOf({ project, ...(hidden ? { view: nameOf(hidden) } : rest) });
  return `#/${page}${query && `?${query}`}`;
}

/** A link to the current page, with some parameters changed. */
export const hrefWith = (changes) => href(route.get().page, { ...route.get().params, ...changes });

export function go(address, { replace = false } = {}) {
  history[replace || address === location.hash ? "replaceState" : "pushState"](null, "", address);
  route.set(read());
}

export const setParams = (changes, options) => go(hrefWith(changes), options);

/** The `offset` parameter, which `Pager` sets. */
export const offsetOf = (params) => Math.max(parseInt(params.offset, 10) || 0, 0);
