import { SESSION_KEY, endedSessions, post, send } from "./http.js";
import { createStore } from "./store.js";

/** What the server says of this browser. Null until it has been asked. */
export const session = createStore(null);

export const canWrite = () => Boolean(session.get()?.may_write);
/** Whether this sign-in may act on the whole installation, which a named token may not. */
export const isOperator = () => Boolean(session.get()?.operator);

export async function checkSession() {
  session.set(await (await send("auth/session")).json());
}

/** With a `code`, a `password` or a `token`. */
export async function signIn(credentials) {
  const { session: secret, ...known } = await post("auth/login", credentials);
  localStorage.setItem(SESSION_KEY, secret);
  session.set(known);
}

export async function signOut() {
  await post("auth/logout").catch((error) => {
    if (error.status !== 401) throw error; // a session that has ended elsewhere is signed out
  });
  localStorage.removeItem(SESSION_KEY);
  await checkSession();
}

export async function changePassword(passwords) {
  session.set(await post("auth/password", passwords));
}

endedSessions.subscribe(() => {
  localStorage.removeItem(SESSION_KEY);
  checkSession();
});

// Another tab signed in or out.
addEventListener("storage", ({ key }) => key === SESSION_KEY && checkSession());
