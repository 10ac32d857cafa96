import { go, link } from "./router";
import { sections } from "./sections";
import { Store } from "./store";
import { nextTheme } from "./theme";

/** The panel that lies over the page, if any. */
export const overlay = new Store<"search" | "help" | undefined>(undefined);

const find = (selector: string) => document.querySelector<HTMLElement>(selector);

function moveRow(step: number) {
  const rows = [...document.querySelectorAll<HTMLElement>("main [data-row]")];
  const at = rows.findIndex((row) => row === document.activeElement);
  rows[Math.min(Math.max(at + step, 0), rows.length - 1)]?.focus();
}

export const shortcuts = [
  { key: "/", does: "Search", act: () => overlay.set("search") },
  { key: "f", does: "Filter the list", act: () => find("main input[type=search]")?.focus() },
  { key: "j", does: "Next row; Enter opens it", act: () => moveRow(1) },
  { key: "k", does: "Previous row", act: () => moveRow(-1) },
  { key: "]", does: "Next page", act: () => find("a[rel=next]")?.click() },
  { key: "[", does: "Previous page", act: () => find("a[rel=prev]")?.click() },
  { key: "t", does: "Change the theme", act: nextTheme },
  { key: "?", does: "Show these keys", act: () => overlay.set("help") },
];

let afterG = false;

function actionOf(event: KeyboardEvent): (() => void) | undefined {
  if (find("dialog[open]")) return;
  if (event.metaKey || (event.ctrlKey && !event.altKey)) return event.key === "k" ? () => overlay.set("search") : undefined;
  const field = event.target instanceof Element ? event.target.closest<HTMLElement>("input, textarea, select") : null;
  if (field) return event.key === "Escape" ? () => field.blur() : undefined;
  const section = afterG && sections.find(({ key }) => key === event.key);
  afterG = event.key === "g";
  return section ? () => go(link(section.path)) : shortcuts.find(({ key }) => key === event.key)?.act;
}

export function onKey(event: KeyboardEvent) {
  const action = actionOf(event);
  if (!action) return;
  event.preventDefault();
  action();
}
