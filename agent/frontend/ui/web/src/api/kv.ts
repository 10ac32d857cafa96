import { fromBase64 } from "../lib/format";
import { ApiError, call, request, route, withParams } from "./http";

export interface Entry {
  /** The value as a text box has it, or undefined if a text box would not give back the same bytes. */
  text?: string;
  crlf: boolean;
  size: number;
  /** Digits, since a number would lose the last of 64 bits. */
  flags: string;
  index: number;
  session?: string;
}

export const keysPath = (prefix: string) => route`kv/${prefix}?keys&separator=/`;

export const folderOf = (key: string) => key.slice(0, key.lastIndexOf("/") + 1);

export function parseEntry(json: string): Entry {
  type Stored = { Value: string | null; Flags: string; ModifyIndex: number; Session?: string };
  const [stored] = JSON.parse(json.replace(/"Flags":(\d+)/, '"Flags":"$1"')) as [Stored];
  const value = fromBase64(stored.Value);
  const entry = { crlf: false, size: value.length, flags: stored.Flags, index: stored.ModifyIndex, session: stored.Session };
  try {
    const raw = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true }).decode(value);
    const [text, crlf] = [raw.replace(/\r\n?/g, "\n"), raw.includes("\r")];
    return withLineEnds(text, crlf) === raw && !raw.includes("\0") ? { ...entry, text, crlf } : entry;
  } catch {
    return entry;
  }
}

const withLineEnds = (text: string, crlf: boolean) => (crlf ? text.replaceAll("\n", "\r\n") : text);

/** Writes a key if it is still as it was read; null stands for a key that did not exist. */
export async function saveKey(key: string, text: string, base: Entry | null) {
  const path = withParams(route`kv/${key}`, { cas: String(base?.index ?? 0), flags: base?.flags });
  if (await call<boolean>("PUT", path, { body: withLineEnds(text, base?.crlf ?? false) })) return;
  throw new ApiError("conflict", base ? "Not saved: somebody else has changed this key." : "Not saved: that key exists already.");
}

export async function deleteKey(key: string, base: Entry) {
  if (await call<boolean>("DELETE", withParams(route`kv/${key}`, { cas: base.index }))) return;
  throw new ApiError("conflict", "Not deleted: somebody else has changed this key.");
}

export const keysUnderPath = (folder: string) => route`kv/${folder}?keys`;

/** Deletes all that is in a folder, unless that is no longer just the keys that were counted. */
export async function deleteFolder(folder: string, counted: string[]) {
  const { status, text } = await request("GET", keysUnderPath(folder));
  const [present, seen] = [status === 404 ? [] : (JSON.parse(text) as string[]), new Set(counted)];
  if (!present.every((key) => seen.has(key))) throw new ApiError("conflict", "Not deleted: somebody has just added to this folder. Look at the count again.");
  await call("DELETE", route`kv/${folder}?recurse`);
}
