// Notices what agents and other windows change, by asking for a stamp while the page is visible.
import { useLayoutEffect, useState } from "preact/hooks";
import { post } from "./http.js";
import { route } from "./router.js";
import { createStore } from "./store.js";

const POLL_MS = 1000;
const AFTER_A_FAILURE_MS = 5000;

/** Counts the changes that were noticed. */
export const changes = createStore(0);

/** Keeps `changes` up to date. Returns the error while the server does not answer. */
export function useLiveUpdates() {
  const [failure, setFailure] = useState(null);
  useLayoutEffect(() => {
    let [last, timer, request] = [undefined, 0, null];

    async function poll() {
      clearTimeout(timer);
      request?.abort();
      if (document.hidden) return;
      const { signal } = (request = new AbortController());
      const { project } = route.get().params;
      let stamp = null;
      try {
        ({ stamp } = await post("api/v1/change_stamp", { project }, signal));
        setFailure(null);
      } catch (error) {
        // A refusal, as of a project that is not this caller's, is the page's to report.
        if (!signal.aborted && !(error.status < 500)) setFailure(error);
      }
      if (signal.aborted) return;
      if (stamp && last !== undefined && stamp !== last) changes.set(changes.get() + 1);
      last = stamp;
      timer = setTimeout(poll, stamp ? POLL_MS : AFTER_A_FAILURE_MS);
    }

    poll();
    document.addEventListener("visibilitychange", poll);
    return () => {
      document.removeEventListener("visibilitychange", poll);
      clearTimeout(timer);
      request?.abort();
    };
  }, []);
  return failure;
}
