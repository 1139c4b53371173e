import { readResult, send } from "./http.js";
import { t } from "./i18n.js";
import { route } from "./router.js";

const KEPT_MS = 60000;

function address(path, options) {
  const given = Object.entries({ project: route.get().params.project, ...options });
  return `files/${path}?${new URLSearchParams(given.filter(([, value]) => value))}`;
}

/** Saves a file from the server. A plain link could not carry the credentials. */
export async function download(path, options = {}) {
  const response = await send(address(path, options));
  const [, name] = response.headers.get("Content-Disposition").match(/filename="(.*)"/);
  const blob = await response.blob().catch(() => {
    throw new Error(t("The download broke off. Check thoroughly on the Health page."));
  });
  const href = URL.createObjectURL(blob);
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(URL.revokeObjectURL, KEPT_MS, href);
  return name;
}

export async function upload(path, file, options) {
  return readResult(await send(address(path, options), { method: "POST", body: file }));
}
