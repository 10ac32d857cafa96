import { useState } from "preact/hooks";
import { newKey } from "../api/drafts";
import { folderOf, keysPath } from "../api/kv";
import { useWatch } from "../api/live";
import { gate, useRights } from "../api/refusals";
import { link, linkHere, usePlace } from "../lib/router";
import { useStore } from "../lib/store";
import { Card, Head, Icon } from "../parts/layout";
import { WholeList } from "../parts/list";
import { Empty, Loaded } from "../parts/states";
import { DeleteFolder, NewKey } from "./key_dialogs";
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
      <Loaded live={live} missing={<Empty title="There is no such folder">A folder shows only while it has a key that you may read.</Empty>}>
        {(keys) => <WholeList items={keys} noun="keys" textOf={(key) => key.slice(folder.length)} empty={empty}>{(page) => <nav class="folder">{page.map(row)}</nav>}</WholeList>}
      </Loaded>
    </Card>
  );
}

export function KeysPage() {
  const { params } = usePlace();
  const key = params.get("key") ?? "";
  const folder = folderOf(key || (params.get("in") ?? ""));
  const [open, setOpen] = useState<"new" | "delete">();
  const close = () => setOpen(undefined);
  const rights = useRights({ folder });
  const begun = useStore(newKey);
  return (
    <>
      <Head title="Keys">
        {folder && <button {...gate(rights, "DeleteFolder")} onClick={() => setOpen("delete")}>Delete folder</button>}
        <button {...gate(rights, "CreateKeys")} onClick={() => setOpen("new")}>{begun ? "Finish the new key" : "New key"}</button>
      </Head>
      <div class="browser">
        <Folder key={`in ${folder}`} folder={folder} chosen={key} />
        {key ? <KeyEditor key={`key ${key}`} name={key} /> : <Card><Empty title="No key is open">Choose one to read or edit it.</Empty></Card>}
      </div>
      {open === "new" && <NewKey folder={folder} onClose={close} />}
      {open === "delete" && <DeleteFolder folder={folder} onClose={close} />}
    </>
  );
}
