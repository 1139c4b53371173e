import { useLayoutEffect, useState } from "preact/hooks";
import { post } from "./http.js";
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
 */
export function useCall(operation, args = {}, { delay = 0 } = {}) {
  const [attempt, setAttempt] = useState(0);
  const key = JSON.stringify([operation, args && inProject(args), useStore(revision), attempt]);
  const [answer, setAnswer] = useState({});

  // A plain effect would wait until the browser has painted.
  useLayoutEffect(() => {
    if (!args) return;
    const request = new AbortController();
    const settle = (outcome) => request.signal.aborted || setAnswer({ key, ...outcome });
    // Never at once: after an erasure, the panel that showed it is about to close.
    const timer = setTimeout(async () => {
      try {
        settle({ data: await call(operation, args, request.signal) });
      } catch (error) {
        settle({ error });
        if (error.status === 401) await checkSession();
      }
    }, delay);
    return () => {
      clearTimeout(timer);
      request.abort();
    };
  }, [key]);

  const loading = Boolean(args) && answer.key !== key;
  const reload = () => setAttempt(attempt + 1);
  return { data: answer.data, error: loading ? undefined : answer.error, loading, reload };
}
