// Unsaved text outlasts a look at another page, a closed dialog and the end of a token. It is never put in the browser's storage.
import { Store } from "../lib/store";
import type { Entry } from "./kv";

export interface Draft {
  text: string;
  /** The entry from which the edit began. */
  base: Entry | null;
}

/** The edits of keys. One is shown only after the token in use has read its key. */
export const edits = new Map<string, Draft>();

export const newKey = new Store<{ key: string; text: string } | undefined>(undefined);

export const unsavedKeys = () => [...edits.keys(), ...(newKey.value ? [newKey.value.key || "a new key"] : [])];

export function discardDrafts() {
  edits.clear();
  newKey.set(undefined);
}

addEventListener("beforeunload", (event) => unsavedKeys().length > 0 && event.preventDefault());
