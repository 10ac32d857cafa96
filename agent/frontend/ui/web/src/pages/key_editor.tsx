import { useState } from "preact/hooks";
import { route } from "../api/http";
import { deleteKey, folderOf, parseEntry, saveKey, type Entry } from "../api/kv";
import { useRead } from "../api/live";
import { session } from "../api/session";
import { bytes } from "../lib/format";
import { go, link } from "../lib/router";
import { Confirm, useSubmit } from "../parts/dialog";
import { Card } from "../parts/layout";
import { Empty, Loaded, Problem } from "../parts/states";
import { announce } from "../parts/toast";

interface Draft {
  text: string;
  /** The entry from which the edit began. */
  base: Entry | null;
  /** Set from a save until the entry has been read again. */
  saved?: boolean;
}

/** Unsaved edits outlast a look at another page, but not the token with which they were read. */
const drafts = new Map<string, Draft>();
addEventListener("beforeunload", (event) => drafts.size > 0 && event.preventDefault());
session.follow(() => session.value.kind === "signed-out" && drafts.clear());

function useDraft(name: string) {
  const [draft, setDraft] = useState(drafts.get(name));
  const change = (next?: Draft) => {
    if (next && !next.saved) drafts.set(name, next);
    else drafts.delete(name);
    setDraft(next);
  };
  return [draft, change] as const;
}

function Delete({ name, entry, onClose }: { name: string; entry: Entry; onClose: () => void }) {
  const [seen] = useState(entry);
  const act = async () => {
    await deleteKey(name, seen);
    drafts.delete(name);
    go(link("kv", "", { in: folderOf(name) }));
    return `Deleted ${name}`;
  };
  return <Confirm title="Delete this key" verb="Delete" danger act={act} onClose={onClose}><p><code>{name}</code> cannot be brought back.</p></Confirm>;
}

function Editor({ name, entry, onDelete }: { name: string; entry: Entry | null; onDelete: () => void }) {
  const [kept, setDraft] = useDraft(name);
  const moved = kept?.base?.index !== entry?.index;
  const draft = kept?.saved && moved ? undefined : kept;
  const unsaved = draft && !draft.saved ? draft : undefined;
  const { busy, problem, submit } = useSubmit(async () => {
    if (!unsaved) return;
    await saveKey(name, unsaved.text, unsaved.base);
    setDraft(unsaved.text === unsaved.base?.text ? undefined : { ...unsaved, saved: true });
    announce(`Saved ${name}`);
  });
  const text = draft?.text ?? entry?.text;
  if (!entry && !draft) return <Empty title="There is no such key"><code>{name}</code></Empty>;
  return (
    <form class="editor" onSubmit={submit}>
      <header><h2><code>{name}</code></h2>{entry && describe(entry)}</header>
      {text === undefined ? <Empty title="This value is not plain text">Editing it here would change its bytes; use <code>muster kv</code>.</Empty> : (
        <textarea aria-label="Value" spellcheck={false} value={text} readOnly={busy || draft?.saved}
          onInput={(event) => setDraft({ text: event.currentTarget.value, base: draft ? draft.base : entry })}
          onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(event)} />
      )}
      {unsaved && moved && !busy ? (
        <p class="callout warn" role="alert">
          Somebody else has {entry ? "changed" : "deleted"} this key since you began. Discard your edit to see that, or{" "}
          <button type="button" class="plain" onClick={() => setDraft({ text: unsaved.text, base: entry })}>keep yours</button> to save over it.
        </p>
      ) : <Problem>{unsaved && problem}</Problem>}
      <footer>
        {entry && <button type="button" onClick={onDelete}>Delete</button>}
        <span class="quiet end">{unsaved && "Not saved yet"}</span>
        <button type="button" disabled={!unsaved} onClick={() => setDraft()}>Discard</button>
        <button class="primary" disabled={!unsaved || moved || busy}>Save</button>
      </footer>
    </form>
  );
}

const describe = ({ size, index, flags, session }: Entry) =>
  [bytes(size), `index ${index}`, flags !== "0" && `flags ${flags}`, session && `locked by session ${session}`].filter(Boolean).join(" · ");

export function KeyEditor({ name }: { name: string }) {
  const { data, error } = useRead(route`kv/${name}`, { parse: parseEntry });
  const live = { data: data === undefined ? undefined : { entry: data }, error };
  const [deleting, setDeleting] = useState(false);
  return (
    <Card>
      <Loaded live={live}>{({ entry }) => <Editor name={name} entry={entry} onDelete={() => setDeleting(true)} />}</Loaded>
      {deleting && data && <Delete name={name} entry={data} onClose={() => setDeleting(false)} />}
    </Card>
  );
}
