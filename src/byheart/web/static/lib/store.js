import { useLayoutEffect, useState } from "preact/hooks";

/** A value that components can follow with `useStore`. */
export function createStore(value) {
  const listeners = new Set();
  return {
    get: () => value,
    set(next) {
      value = next;
      listeners.forEach((listener) => listener(next));
    },
    subscribe(listener) {
      listeners.add(listener);
      return () => listeners.delete(listener);
    },
  };
}

/** A string that this browser keeps between visits. */
export function createPreference(name, fallback) {
  const key = `byheart.${name}`;
  const store = createStore(localStorage.getItem(key) ?? fallback);
  store.subscribe((value) => localStorage.setItem(key, value));
  return store;
}

export function useStore(store) {
  const [, show] = useState(store.get());
  useLayoutEffect(() => {
    show(store.get());
    return store.subscribe(show);
  }, [store]);
  return store.get();
}
