import { call, refresh } from "../lib/api.js";
import { toast } from "./toasts.js";

/**
 * Runs an operation that writes, then says `done` (a message, or a function of the result), shows
 * its notices and refreshes the page. It throws: `Button` and `showForm` show the error.
 */
export async function act(operation, args, { done, undo } = {}) {
  const result = await call(operation, args).catch((error) => {
    if (error.conflicts) refresh();
    throw error;
  });
  if (done) toast(typeof done === "function" ? done(result) : done, { undo });
  result.notices?.forEach((notice) => toast(notice, { tone: "info" }));
  refresh();
  return result;
}
