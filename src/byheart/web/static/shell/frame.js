import { useEffect, useRef } from "preact/hooks";
import { html } from "../lib/html.js";
import { t } from "../lib/i18n.js";
import { isTyping } from "../lib/keys.js";
import { useLiveUpdates } from "../lib/live.js";
import { go, href, route } from "../lib/router.js";
import { useStore } from "../lib/store.js";
import { closeForm } from "../ui/dialogs.js";
import { Note } from "../ui/states.js";
import { Outlet } from "./outlet.js";
import { Projects, useProjectList } from "./projects.js";
import { Sidebar } from "./sidebar.js";

function focusSearch(event) {
  const isTaken = isTyping(event) || event.ctrlKey || event.metaKey;
  if (event.key !== "/" || isTaken || document.querySelector("dialog[open]")) return;
  event.preventDefault();
  const box = document.querySelector(".search-box input");
  if (box?.checkVisibility()) return box.focus();
  go(href("memories", { focus: "search" }));
}

export function Frame() {
  const { page, params } = useStore(route);
  const [main, before] = [useRef(null), useRef(page)];
  const failure = useLiveUpdates();

  useEffect(() => {
    addEventListener("keydown", focusSearch);
    return () => removeEventListener("keydown", focusSearch);
  }, []);

  // A form belongs to the page and the project in which it was opened.
  useEffect(() => closeForm, [page, params.project]);

  useEffect(() => {
    if (before.current && before.current !== page) {
      if (!main.current.contains(document.activeElement)) main.current.focus();
      scrollTo(0, 0);
    }
    before.current = page;
  }, [page]);

  // The page is drawn anew for another project, and what had the focus in it is gone.
  useEffect(
    () => () =>
      setTimeout(
        () => document.activeElement === document.body && params.project && main.current?.focus(),
      ),
    [params.project],
  );

  function skip(event) {
    event.preventDefault();
    main.current.focus();
  }

  return html`
    <${Projects.Provider} value=${useProjectList()}>
      <a class="skip button primary" href="#main" onClick=${skip}>${t("Skip to the content")}</a>
      <div class="frame">
        <${Sidebar} />
        <main id="main" ref=${main} tabindex="-1">
          ${failure && html`<div class="outage" role="status"><${Note} tone="warn">${t("This page is not being updated.")} ${failure.message}<//></div>`}
          <${Outlet} key="${page} ${params.project}" />
        </main>
      </div>
    <//>
  `;
}
