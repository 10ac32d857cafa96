import { useWatch } from "../api/live";
import type { VolumeStatus } from "../api/types";
import { bytes } from "../lib/format";
import { link } from "../lib/router";
import { Card, Head } from "../parts/layout";
import { WholeList } from "../parts/list";
import { Prose } from "../parts/prose";
import { Empty, Loaded } from "../parts/states";
import { Table, type Column } from "../parts/table";

const nameOf = (v: VolumeStatus) => `${v.Application}/${v.Index}/${v.Name}`;

const noteOn = (v: VolumeStatus) => [v.Trouble, v.Moving, v.MoveFailure && `its last move failed: ${v.MoveFailure}`].filter(Boolean).join("; ");

const columns: Column<VolumeStatus>[] = [
  { title: "Volume", kind: "label", cell: (v) => <a href={link("work", v.Application)} data-row>{nameOf(v)}</a> },
  { title: "Node", kind: "label", cell: (v) => <a href={link("nodes", v.Node)}>{v.Node}</a> },
  { title: "Used", kind: "number", cell: (v) => bytes(v.UsedBytes) },
  { title: "Size", kind: "number", cell: (v) => (v.SizeBytes ? bytes(v.SizeBytes) : <span class="quiet">no limit</span>) },
  { title: "In use by", kind: "label", cell: (v) => (v.Container ? <a href={link("containers", v.Container)}><code>{v.Container}</code></a> : <span class="quiet">nothing</span>) },
  { title: "Note", kind: "wide", cell: (v) => noteOn(v) && <span class={`status note ${v.Trouble ? "bad" : "warn"}`}><Prose of={noteOn(v)} /></span> },
];

const empty = <Empty title="No volumes that you may see">A <code>volume</code> block in a fleet or job makes one for each index.</Empty>;

export const VolumeList = ({ volumes }: { volumes: VolumeStatus[] }) => (
  <WholeList items={volumes} noun="volumes" textOf={(v) => `${nameOf(v)} ${v.Node} ${v.Queue}`} empty={empty}>
    {(rows) => <Table rows={rows} columns={columns} keyOf={nameOf} />}
  </WholeList>
);

export function VolumesPage() {
  const live = useWatch<VolumeStatus[]>("volumes");
  return (
    <>
      <Head title="Volumes" about="A volume stays on its node, and outlasts its containers." />
      <Card><Loaded live={live}>{(volumes) => <VolumeList volumes={volumes} />}</Loaded></Card>
    </>
  );
}
