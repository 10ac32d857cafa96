import { useState } from "preact/hooks";
import { edits, type Draft } from "../api/drafts";
import { route } from "../api/http";
import { deleteKey, folderOf, parseEntry, saveKey, type Entry } from "../api/kv";
import { useRead } from "../api/live";
import { gate, useRights } from "../api/refusals";
import { bytes } from "../lib/format";
import { go, link } from "../lib/router";
import { Confirm, useSubmit } from "../parts/dialog";
import { Card } from "../parts/layout";
import { Empty, Loaded, Problem } from "../parts/states";
import { announce } from "../parts/toast";

/** saved is set from a save until the entry has been read again. */
type Shown = Draft & { saved?: boolean };

function useDraft(name: string) {
  const [draft, setDraft] = useState<Shown | undefined>(edits.get(name));
  const change = (next?: Shown) => {
    if (next && !next.saved) edits.set(name, next);
    else edits.delete(name);
    setDraft(next);
  };
  return [draft, change] as const;
}

function Delete({ name, entry, onClose }: { name: string; entry: Entry; onClose: () => void }) {
  const [seen] = useState(entry);
  const act = async () => {
    await deleteKey(name, seen);
    edits.delete(name);
    go(link("kv", "", { in: folderOf(name) }));
    return `Deleted ${name}`;
  };
  return <Confirm title="Delete this key" verb="Delete" danger act={act} onClose={onClose}><p><code>{name}</code> cannot be brought back.</p></Confirm>;
}

const NotText = () => <Empty title="This value is not plain text">Editing it here would change its bytes; use <code>muster kv</code>.</Empty>;

const Theirs = ({ entry }: { entry: Entry }) => (
  <section aria-label="Theirs">
    <h3>Theirs, as it is stored now</h3>
    {entry.text === undefined ? <NotText /> : <textarea aria-label="Their value" readOnly value={entry.text} />}
  </section>
);

function Editor({ name, entry, onDelete }: { name: string; entry: Entry | null; onDelete: () => void }) {
  const [kept, setDraft] = useDraft(name);
  const write = gate(useRights({ key: name }), "WriteKey");
  const moved = kept?.base?.index !== entry?.index;
  const draft = kept?.saved && moved ? undefined : kept;
  const unsaved = draft && !draft.saved ? draft : undefined;
  const { busy, problem, submit, clear } = useSubmit(async () => {
    if (!unsaved) return;
    await saveKey(name, unsaved.text, unsaved.base);
    setDraft(unsaved.text === unsaved.base?.text ? undefined : { ...unsaved, saved: true });
    announce(`Saved ${name}`);
  });
  const edit = (next?: Draft) => {
    clear();
    setDraft(next);
  };
  const conflict = unsaved && moved && !busy;
  const text = draft?.text ?? entry?.text;
  if (!entry && !draft) return <Empty title="There is no such key"><code>{name}</code></Empty>;
  return (
    <form class="editor" onSubmit={submit}>
      <header><h2><code>{name}</code></h2>{entry && describe(entry)}</header>
      {conflict && (
        <p class="callout warn" role="alert">
          Somebody else has {entry ? "changed" : "deleted"} this key since you began. Discard your text, or{" "}
          <button type="button" class="plain" onClick={() => edit({ text: unsaved.text, base: entry })}>keep yours</button>{" "}
          to save it {entry ? "over theirs" : "as a new key"}.
        </p>
      )}
      <div class="values">
        <section aria-label="Yours">
          {conflict && entry && <h3>Yours, not saved</h3>}
          {text === undefined ? <NotText /> : (
            <textarea aria-label="Value" spellcheck={false} value={text} readOnly={busy || draft?.saved || write.disabled}
              onInput={(event) => edit({ text: event.currentTarget.value, base: draft ? draft.base : entry })}
              onKeyDown={(event) => event.key === "Enter" && (event.ctrlKey || event.metaKey) && submit(event)} />
          )}
        </section>
        {conflict && entry && <Theirs entry={entry} />}
      </div>
      {!conflict && <Problem>{unsaved && problem}</Problem>}
      <footer>
        {entry && <button type="button" {...write} onClick={onDelete}>Delete</button>}
        <span class="quiet end" title={write.title}>{write.title ? "This token may not change it" : unsaved && "Not saved yet"}</span>
        <button type="button" disabled={!unsaved} onClick={() => edit()}>Discard</button>
        <button class="primary" disabled={!unsaved || moved || busy || write.disabled}>Save</button>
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
