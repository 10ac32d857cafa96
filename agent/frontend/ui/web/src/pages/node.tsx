import { route, withParams } from "../api/http";
import { useRead, useWatch } from "../api/live";
import type { Check, Instance, Node, Page } from "../api/types";
import { dimensions, number } from "../lib/format";
import { link } from "../lib/router";
import { Badge, Status, Tags } from "../parts/badge";
import { FillStat } from "../parts/bar";
import { Containers } from "../parts/containers";
import { CheckOutput, Instances } from "../parts/instances";
import { Head, Tabs } from "../parts/layout";
import { useSelection } from "../parts/list";
import { Empty, Loaded } from "../parts/states";
import { Table } from "../parts/table";
import { IfVisible } from "../parts/visible";
import { DrainButtons, DrainProgress } from "./node_drain";
import { metaOf, roleOf } from "./nodes";

function Services({ node }: { node: string }) {
  const live = useRead<Page<Instance>>(withParams("summary/instances", { node, ...useSelection() }));
  return <Instances live={live} naming="service" empty={<IfVisible list="ListServices"><Empty title="No services on this node" /></IfVisible>} />;
}

const Checks = ({ node }: { node: string }) => (
  <Loaded live={useRead<Check[]>(route`summary/checks/${node}`)}>
    {(checks) => checks.length === 0 ? <Empty title="This node has no checks of its own" /> : (
      <Table rows={checks} keyOf={(check) => check.CheckID} columns={[
        { title: "Check", kind: "label", cell: (check) => check.Name || check.CheckID },
        { title: "Status", cell: (check) => <Status of={check.Status} /> },
        { title: "Output", kind: "wide", cell: (check) => <CheckOutput check={check} /> },
      ]} />
    )}
  </Loaded>
);

const Totals = ({ node: { Room: room, ...node } }: { node: Node }) => room && (
  <div class="card stats">
    <div class="stat">
      <h3>Containers</h3>
      <p><b>{number(node.Containers)}</b> {number(node.Held)} held</p>
    </div>
    {dimensions.map((dimension) => <FillStat dimension={dimension} room={room} />)}
  </div>
);

export function NodePage({ name }: { name: string }) {
  const { data, error } = useWatch<Node[]>("summary/nodes");
  const found = data && (data.find(({ Name }) => Name.toLowerCase() === name.toLowerCase()) ?? null);
  return (
    <>
      <Head title={name} parent={{ title: "Nodes", href: link("nodes") }} beside={found && <Badge>{found.State}</Badge>}
        about={found && <>{roleOf(found)} at <code>{found.Address}</code> <Tags of={metaOf(found)} most={Infinity} /></>}>
        {found?.Room && <DrainButtons node={found} />}
      </Head>
      <Loaded live={{ data: found, error }} missing={<Empty title="There is no such node">It may have left, or this token may not read it.</Empty>}>
        {(node) => (
          <>
            <Totals node={node} />
            {node.Room?.Drain && <DrainProgress node={node.Name} {...node.Room.Drain} />}
            <Tabs views={{
              Containers: node.Room && <Containers of={{ node: name }} />,
              Services: <Services node={name} />,
              Checks: <Checks node={name} />,
            }} />
          </>
        )}
      </Loaded>
    </>
  );
}
