import { call, refresh } from "../lib/api.js";
import { t } from "../lib/i18n.js";
import { route } from "../lib/router.js";
import { toast } from "./toasts.js";

const DOUBLE_CLICK_MS = 500;
const DOUBLE_CLICK_PIXELS = 5;

/** The latest click, for as long as the pointer stays where it was. */
let latest = null;

function followPointer({ clientX, clientY }) {
  const distance = latest && Math.hypot(clientX - latest.clientX, clientY - latest.clientY);
  if (distance > DOUBLE_CLICK_PIXELS) latest = null;
}

/** After an action, the second half of a double click would hit whatever took the button's place. */
function dropSecondClick(event) {
  if (!event.detail) return; // from the keyboard
  followPointer(event);
  const { clientX, clientY, timeStamp } = event;
  if (latest?.hasActed && timeStamp - latest.timeStamp < DOUBLE_CLICK_MS) {
    event.preventDefault();
    event.stopPropagation();
  } else {
    latest = { clientX, clientY, timeStamp };
  }
}

addEventListener("pointermove", followPointer);
addEventListener("click", dropSecondClick, { capture: true });

/**
 * Runs an operation that writes, then says `done` (a message, or a function of the result), shows
 * its notices and refreshes the page. `undo` gives, for the result, the `[operation, args]` that
 * reverses it. It throws: `Button` and `showForm` show the error.
 */
export async function act(operation, args, { done, undo } = {}) {
  if (latest) latest.hasActed = true;
  const { project } = route.get().params;
  const result = await call(operation, args).catch((error) => {
    if (error.conflicts || error.status === 404) refresh();
    throw error;
  });
  refresh();
  if (result.not_found?.length)
    throw new Error(t("This no longer exists. It may have been erased elsewhere."));
  const reverse = undo?.(result);
  // The message outlasts a change of project.
  const takeBack =
    reverse && (() => act(reverse[0], { project, ...reverse[1] }, { done: t("Undone") }));
  if (done) toast(typeof done === "function" ? done(result) : done, { undo: takeBack });
  result.notices?.forEach((notice) => toast(notice, { tone: "info" }));
  return result;
}
