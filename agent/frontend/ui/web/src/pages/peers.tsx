import { useWatch } from "../api/live";
import type { Peering } from "../api/types";
import { Status, Tags } from "../parts/badge";
import { Card, Head } from "../parts/layout";
import { WholeList } from "../parts/list";
import { Prose } from "../parts/prose";
import { Empty, Loaded } from "../parts/states";
import { Table, type Column } from "../parts/table";

const columns: Column<Peering>[] = [
  { title: "Peer", kind: "label", cell: (p) => p.Name },
  { title: "State", cell: (p) => <Status of={p.State.toLowerCase()} /> },
  { title: "Datacenter", kind: "label", cell: (p) => p.Remote.Datacenter },
  { title: "Lag", kind: "number", cell: (p) => p.StreamStatus.Connected && p.StreamStatus.Lag },
  { title: "Imported", kind: "label", cell: (p) => <Tags of={p.StreamStatus.ImportedServices} /> },
  { title: "Exported", kind: "label", cell: (p) => <Tags of={p.StreamStatus.ExportedServices} /> },
  { title: "Takes claims for", kind: "label", cell: (p) => p.Remote.Fleets && <Tags of={p.Remote.Fleets} /> },
  { title: "Trouble", kind: "wide", cell: (p) => p.Trouble && <Prose of={p.Trouble} /> },
];

const textOf = ({ Name, State, Remote, StreamStatus: { ImportedServices, ExportedServices } }: Peering) =>
  [Name, State, Remote.Datacenter, ImportedServices, ExportedServices].flat().join(" ");

export function PeersPage() {
  const live = useWatch<Peering[]>("peerings");
  const empty = <Empty title="No peers"><code>muster peering generate-token PEER</code> invites another cluster.</Empty>;
  return (
    <>
      <Head title="Peers" about="Other clusters with which this one shares services." />
      <Card>
        <Loaded live={live}>
          {(peers) => (
            <WholeList items={peers} noun="peers" textOf={textOf} empty={empty}>
              {(rows) => <Table rows={rows} columns={columns} keyOf={(p) => p.ID} />}
            </WholeList>
          )}
        </Loaded>
      </Card>
    </>
  );
}
