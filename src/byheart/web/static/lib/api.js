import { useLayoutEffect, useState } from "preact/hooks";
import { post } from "./http.js";
import { changes } from "./live.js";
import { route } from "./router.js";
import { checkSession } from "./session.js";
import { createStore, useStore } from "./store.js";

const revision = createStore(0);

/** Makes everything on screen read again. */
export const refresh = () => revision.set(revision.get() + 1);

const inProject = (args) => ({ project: route.get().params.project, ...args });

/** Runs an operation in the current project. */
export const call = (operation, args, signal) =>
  post(`api/v1/${operation}`, inProject(args), signal);

/**
 * Reads `{data, error, loading, reload}`, again whenever the arguments change. While it does, the
 * last answer stays on show; an answer to earlier arguments is dropped. `args` of null waits.
 * While `live`, it also reads again after a change elsewhere, without counting as loading.
 */
export function useCall(operation, args = {}, { delay = 0, live = true } = {}) {
  const [attempt, setAttempt] = useState(0);
  const key = JSON.stringify([operation, args && inProject(args), useStore(revision), attempt]);
  const [answer, setAnswer] = useState({});
  const loading = Boolean(args) && answer.key !== key;
  // Only once an answer is in, or a busy agent would keep a slow read from ever finishing.
  const isOutdated = useStore(changes) !== answer.seen && live && Boolean(args) && !loading;

  function read(wait) {
    const request = new AbortController();
    // Never at once: after an erasure, the panel that showed it is about to close.
    const timer = setTimeout(async () => {
      const seen = changes.get();
      const settle = (outcome) => request.signal.aborted || setAnswer({ key, seen, ...outcome });
      try {
        const data = await call(operation, args, request.signal);
        // The same object, so that nothing that depends on it starts again.
        const isSame = isOutdated && JSON.stringify(data) === JSON.stringify(answer.data);
        settle({ data: isSame ? answer.data : data });
      } catch (error) {
        settle({ error });
        if (error.status === 401) await checkSession();
      }
    }, wait);
    return () => {
      clearTimeout(timer);
      request.abort();
    };
  }

  // A plain effect would wait until the browser has painted.
  useLayoutEffect(() => (args ? read(delay) : undefined), [key]);
  useLayoutEffect(() => (isOutdated ? read(0) : undefined), [isOutdated, answer]);

  const reload = () => setAttempt(attempt + 1);
  return { data: answer.data, error: loading ? undefined : answer.error, loading, reload };
}
