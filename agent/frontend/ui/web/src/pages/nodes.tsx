import { useWatch } from "../api/live";
import type { Node } from "../api/types";
import { dimensions, number, pairs, percent } from "../lib/format";
import { link } from "../lib/router";
import { Badge, Status, Tags } from "../parts/badge";
import { Meter, shareOf } from "../parts/bar";
import { Card, Head } from "../parts/layout";
import { WholeList } from "../parts/list";
import { Empty, Loaded } from "../parts/states";
import { Table, type Column } from "../parts/table";
import { IfVisible } from "../parts/visible";

export const roleOf = (node: Node) => (node.Server ? "server" : node.Room ? "worker" : "node");

/** Leaves out the empty entry that every agent has for the sake of Consul's clients. */
export const metaOf = (node: Node) => pairs(node.Meta).filter((pair) => pair !== "consul-network-segment");

const columns: Column<Node>[] = [
  { title: "Node", kind: "label", cell: (n) => n.Name },
  { title: "State", cell: (n) => <span class="marks"><Status of={n.State} />{n.Health !== "passing" && <Badge>{n.Health}</Badge>}</span> },
  { title: "Role", cell: (n) => <span class="quiet">{roleOf(n)}</span> },
  { title: "Address", cell: (n) => <code class="quiet">{n.Address}</code> },
  ...dimensions.map((dimension): Column<Node> => ({
    title: dimension.label,
    kind: "chart",
    cell: ({ Room: room }) => room && <span class="gauge"><Meter dimension={dimension} room={room} />{percent(shareOf({ dimension, room }))}</span>,
  })),
  { title: "Containers", kind: "number", cell: (n) => n.Room && number(n.Containers) },
  { title: "Held", kind: "number", cell: (n) => n.Held > 0 && number(n.Held) },
  { title: "Meta", kind: "wide", cell: (n) => <Tags of={metaOf(n)} most={3} /> },
];

export const NoNodes = () => <IfVisible list="ListNodes"><Empty title="No nodes">There are none that this token may read.</Empty></IfVisible>;

export function NodesPage() {
  const live = useWatch<Node[]>("summary/nodes");
  return (
    <>
      <Head title="Nodes" />
      <Card>
        <Loaded live={live}>
          {(nodes) => (
            <WholeList items={nodes} noun="nodes" textOf={(n) => [n.Name, n.State, roleOf(n), n.Address, ...metaOf(n)].join(" ")} empty={<NoNodes />}>
              {(rows) => <Table rows={rows} columns={columns} keyOf={(n) => n.Name} hrefOf={(n) => link("nodes", n.Name)} />}
            </WholeList>
          )}
        </Loaded>
      </Card>
    </>
  );
}
