import { route, withParams } from "../api/http";
import { useRead, useWatch } from "../api/live";
import type { Check, Instance, Node, Page } from "../api/types";
import { dimensions, number } from "../lib/format";
import { link } from "../lib/router";
import { Badge, Status, Tags } from "../parts/badge";
import { FillStat } from "../parts/bar";
import { Containers } from "../parts/containers";
import { Instances } from "../parts/instances";
import { Head, Tabs } from "../parts/layout";
import { useSelection } from "../parts/list";
import { Empty, Loaded } from "../parts/states";
import { Table } from "../parts/table";
import { DrainButtons, DrainProgress } from "./node_drain";
import { metaOf, roleOf } from "./nodes";

function Services({ node }: { node: string }) {
  const live = useRead<Page<Instance>>(withParams("summary/instances", { node, ...useSelection() }));
  return <Instances live={live} naming="service" empty={<Empty title="No services on this node" />} />;
}

const Checks = ({ node }: { node: string }) => (
  <Loaded live={useRead<Check[]>(withParams(route`health/node/${node}`, { filter: 'ServiceID == ""' }))}>
    {(checks) => checks.length === 0 ? <Empty title="This node has no checks of its own" /> : (
      <Table rows={checks} keyOf={(check) => check.CheckID} columns={[
        { title: "Check", cell: (check) => check.Name || check.CheckID },
        { title: "Status", cell: (check) => <Status of={check.Status} /> },
        { title: "Output", kind: "wide", cell: (check) => <pre>{check.Output}</pre> },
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
      <Loaded live={{ data: found, error }} missing={<Empty title="There is no node of this name">It may have left, or this token may not read it.</Empty>}>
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
