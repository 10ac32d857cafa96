import { Store } from "./store";

const themes = ["system", "light", "dark"] as const;
const storageKey = "muster.theme";

export const theme = new Store(themes.find((name) => name === localStorage.getItem(storageKey)) ?? "system");
document.documentElement.dataset.theme = theme.value;

export function nextTheme() {
  const next = themes[(themes.indexOf(theme.value) + 1) % themes.length] ?? "system";
  localStorage.setItem(storageKey, next);
  document.documentElement.dataset.theme = next;
  theme.set(next);
}
