import { newKey } from "../api/drafts";
import { deleteFolder, folderOf, keysUnderPath, saveKey } from "../api/kv";
import { useRead } from "../api/live";
import { useRights } from "../api/refusals";
import { count } from "../lib/format";
import { go, link } from "../lib/router";
import { useStore } from "../lib/store";
import { Confirm } from "../parts/dialog";
import { Loaded, Problem } from "../parts/states";

interface Props {
  folder: string;
  onClose: () => void;
}

/** Only Cancel drops the text. Any other way out keeps it for the next time. */
export function NewKey({ folder, onClose }: Props) {
  const { key, text } = useStore(newKey) ?? { key: folder, text: "" };
  const refusal = useRights({ key }).refusals.WriteKey;
  const act = async () => {
    await saveKey(key, text, null);
    newKey.set(undefined);
    go(link("kv", "", { key }));
    return `Created ${key}`;
  };
  const cancel = () => {
    newKey.set(undefined);
    onClose();
  };
  return (
    <Confirm title="New key" verb="Create" incomplete={Boolean(refusal)} act={act} onClose={onClose} onCancel={cancel}>
      <label class="field">Key<input type="text" required spellcheck={false} value={key} onInput={(event) => newKey.set({ key: event.currentTarget.value, text })} /></label>
      <label class="field">Value<textarea rows={8} spellcheck={false} value={text} onInput={(event) => newKey.set({ key, text: event.currentTarget.value })} /></label>
      <Problem>{refusal}</Problem>
    </Confirm>
  );
}

export function DeleteFolder({ folder, onClose }: Props) {
  const live = useRead<string[]>(keysUnderPath(folder));
  const keys = live.data ?? [];
  const act = async () => {
    await deleteFolder(folder, keys);
    go(link("kv", "", { in: folderOf(folder.slice(0, -1)) }));
    return `Deleted ${count(keys.length, "key")}`;
  };
  return (
    <Confirm title="Delete this folder" verb={live.data ? `Delete ${count(keys.length, "key")}` : "Delete"} danger incomplete={!live.data} act={act} onClose={onClose}>
      <Loaded live={live} missing={<p>There is no such folder any more.</p>}>
        {() => <p>This deletes {count(keys.length, "key")} in <code>{folder}</code> and the folders below it. Nothing can be brought back.</p>}
      </Loaded>
    </Confirm>
  );
}
