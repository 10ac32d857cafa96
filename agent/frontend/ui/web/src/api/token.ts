const storageKey = "muster.token";

/** Returns the token in use: "" if the user chose to go without, and null if they have yet to choose. */
export const storedToken = () => sessionStorage.getItem(storageKey) ?? localStorage.getItem(storageKey);

/** Keeps a token for this tab or, if it is to be remembered, for this browser. */
export function storeToken(token: string, remember: boolean) {
  forgetToken();
  (remember ? localStorage : sessionStorage).setItem(storageKey, token);
}

export function forgetToken() {
  sessionStorage.removeItem(storageKey);
  localStorage.removeItem(storageKey);
}
