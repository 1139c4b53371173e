// All that a page shows is in the address: #/memories?project=p_1&q=deploy&id=m_2
import { createStore, useStore } from "./store.js";

function read() {
  const [, page, query] = location.hash.match(/^#?\/?([^?]*)\??(.*)$/);
  return { page, params: Object.fromEntries(new URLSearchParams(query)) };
}

export const route = createStore(read());
addEventListener("hashchange", () => route.set(read()));

export const useParams = () => useStore(route).params;

/** A link to a page of the current project. Empty parameters are left out. */
export function href(page, params = {}) {
  const all = Object.entries({ project: route.get().params.project, ...params });
  const query = String(new URLSearchParams(all.filter(([, value]) => value)));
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
