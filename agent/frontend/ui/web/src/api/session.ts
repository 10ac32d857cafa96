import { Store } from "../lib/store";
import { ApiError, asApiError, call } from "./http";
import { forgetToken, storedToken, storeToken } from "./token";

export type Session =
  | { kind: "unknown"; trouble?: string }
  | { kind: "signed-out"; why?: string }
  | { kind: "open" | "anonymous" }
  | { kind: "signed-in"; user: string };

export const session = new Store<Session>({ kind: "unknown" });

/** Any server may answer, so that one can sign in to a cluster that has lost its leader. */
async function userOf(token: string): Promise<string> {
  const self = await call<{ User?: string; Description?: string }>("GET", "acl/token/self?stale", { token });
  return self.User || self.Description || "a token";
}

/** Finds out whether the cluster needs a token, and whether the stored one still stands. */
export async function checkSession() {
  const token = storedToken();
  const withoutToken: Session = { kind: token === null ? "signed-out" : "anonymous" };
  try {
    const user = await userOf(token ?? "");
    session.set(token ? { kind: "signed-in", user } : withoutToken);
  } catch (thrown) {
    const { code, message } = asApiError(thrown);
    if (code === "disabled") session.set({ kind: "open" });
    else if (code === "denied" && token) signOut("Your token has expired, or was deleted.");
    else if (code === "denied") session.set(withoutToken);
    else if (session.value.kind === "unknown") session.set({ kind: "unknown", trouble: message });
  }
}

// Another tab may have changed or dropped a remembered token.
addEventListener("storage", () => void checkSession());

export async function signIn(token: string, remember: boolean) {
  const unknown = new ApiError("denied", "This cluster does not know that token.");
  if (!/^[!-~]+$/.test(token)) throw unknown; // it could not even be sent as a header
  const user = await userOf(token).catch((error) => Promise.reject(asApiError(error).code === "denied" ? unknown : error));
  storeToken(token, remember);
  session.set({ kind: "signed-in", user });
}

export function goWithoutToken() {
  storeToken("", false);
  session.set({ kind: "anonymous" });
}

export function signOut(why?: string) {
  forgetToken();
  session.set({ kind: "signed-out", why });
}
