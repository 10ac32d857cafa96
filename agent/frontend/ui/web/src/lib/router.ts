// All that says what is on screen is in the address, after the #, so that any view can be shared.
import { Store, useStore } from "./store";

export type Params = Record<string, string | number | undefined>;

export interface Place {
  section: string;
  name: string;
  params: URLSearchParams;
}

function parse(hash: string): Place {
  const [, section = "", name = "", query = ""] = /^#?\/?([^/?]*)\/?([^?]*)\??(.*)$/.exec(hash) ?? [];
  const params = new URLSearchParams(query);
  try {
    return { section, name: decodeURIComponent(name), params };
  } catch {
    return { section, name, params };
  }
}

const place = new Store(parse(location.hash));
addEventListener("hashchange", () => place.set(parse(location.hash)));

export const usePlace = () => useStore(place);

/** Returns "?a=b", or "" if no parameter has a value. */
export function queryOf(params: Params): string {
  const given = Object.entries(params).flatMap(([key, value]) => (value ? [[key, String(value)]] : []));
  return given.length > 0 ? `?${new URLSearchParams(given)}` : "";
}

export const link = (section: string, name = "", params: Params = {}) =>
  `#/${section}${name && "/"}${encodeURIComponent(name)}${queryOf(params)}`;

/** Links to the present view, with some of its parameters changed. */
export function linkHere(changes: Params): string {
  const { section, name, params } = place.value;
  return link(section, name, { ...Object.fromEntries(params), ...changes });
}

export function go(href: string) {
  location.hash = href;
}

/** Changes the view without adding to the browser's history. */
export function adjust(changes: Params) {
  history.replaceState(null, "", linkHere(changes));
  place.set(parse(location.hash));
}
