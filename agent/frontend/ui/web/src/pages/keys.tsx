import { useState } from "preact/hooks";
import { folderOf, keysPath, saveKey } from "../api/kv";
import { useWatch } from "../api/live";
import { go, link, linkHere, usePlace } from "../lib/router";
import { Confirm } from "../parts/dialog";
import { Card, Head, Icon } from "../parts/layout";
import { WholeList } from "../parts/list";
import { Empty, Loaded } from "../parts/states";
import { KeyEditor } from "./key_editor";

const folderIcon = "M2 3.5h4l1.5 2H14v7H2z";
const keyIcon = "M4 2h5l3 3v9H4zM9 2v3h3";

function Crumbs({ folder }: { folder: string }) {
  const parts = folder.match(/[^/]*\//g) ?? [];
  return (
    <span class="path">
      <a href={link("kv")}>/</a>
      {parts.map((part, i) => <a href={link("kv", "", { in: parts.slice(0, i + 1).join("") })}>{part}</a>)}
    </span>
  );
}

function NewKey({ folder, onClose }: { folder: string; onClose: () => void }) {
  const [key, setKey] = useState(folder);
  const [text, setText] = useState("");
  const act = async () => {
    await saveKey(key, text, null);
    go(link("kv", "", { key }));
    return `Created ${key}`;
  };
  return (
    <Confirm title="New key" verb="Create" act={act} onClose={onClose}>
      <label class="field">Key<input type="text" required spellcheck={false} value={key} onInput={(event) => setKey(event.currentTarget.value)} /></label>
      <label class="field">Value<textarea rows={8} spellcheck={false} value={text} onInput={(event) => setText(event.currentTarget.value)} /></label>
    </Confirm>
  );
}

function Folder({ folder, chosen }: { folder: string; chosen: string }) {
  const live = useWatch<string[]>(keysPath(folder));
  const empty = <Empty title="No keys here">Add one with New key, or with <code>muster kv put KEY VALUE</code>.</Empty>;
  const row = (key: string) => {
    const isFolder = key.endsWith("/") && key !== folder;
    return (
      <a key={key} href={isFolder ? link("kv", "", { in: key }) : linkHere({ key, in: undefined })} aria-current={key === chosen} data-row>
        <Icon outline={isFolder ? folderIcon : keyIcon} />
        <span class="name">{key.slice(folder.length) || key}</span>
      </a>
    );
  };
  return (
    <Card>
      <header><Crumbs folder={folder} /></header>
      <Loaded live={live} missing={empty}>
        {(keys) => <WholeList items={keys} noun="keys" textOf={(key) => key.slice(folder.length)} empty={empty}>{(page) => <nav class="folder">{page.map(row)}</nav>}</WholeList>}
      </Loaded>
    </Card>
  );
}

export function KeysPage() {
  const { params } = usePlace();
  const key = params.get("key") ?? "";
  const folder = folderOf(key || (params.get("in") ?? ""));
  const [adding, setAdding] = useState(false);
  return (
    <>
      <Head title="Keys"><button onClick={() => setAdding(true)}>New key</button></Head>
      <div class="browser">
        <Folder key={`in ${folder}`} folder={folder} chosen={key} />
        {key ? <KeyEditor key={`key ${key}`} name={key} /> : <Card><Empty title="No key is open">Choose one to read or edit it.</Empty></Card>}
      </div>
      {adding && <NewKey folder={folder} onClose={() => setAdding(false)} />}
    </>
  );
}
