import { useRead, useWatch } from "../api/live";
import type { Application, Cluster, Concern, Node } from "../api/types";
import { count, dimensions, number } from "../lib/format";
import { link } from "../lib/router";
import { toneOf } from "../parts/badge";
import { FillStat } from "../parts/bar";
import { Card, Head } from "../parts/layout";
import { Prose } from "../parts/prose";
import { Loaded } from "../parts/states";
import { MapLegend, NodeMap } from "./node_map";
import { Servers } from "./servers";
import { NoWork, WorkTable } from "./work";

const mostApplications = 8;

const sectionOf: Record<Concern["Subject"], string> = { node: "nodes", service: "services", application: "work" };

const Attention = ({ cluster: { Concerns, Unlisted } }: { cluster: Cluster }) => (
  <Card title="Needs attention" aside={Concerns.length > 0 && number(Concerns.length + Unlisted)}>
    <div class="concerns">
      {Concerns.map(({ Severity, Subject, Name, Message }) => (
        <a key={`${Subject}/${Name}`} href={link(sectionOf[Subject], Name)} data-row>
          <span class={`status name ${toneOf(Severity)}`} title={`${Subject}: ${Severity}`}>{Name}</span>
          <span class="clamp"><Prose of={Message} /></span>
        </a>
      ))}
      {Unlisted > 0 && <p class="quiet">and {number(Unlisted)} more</p>}
      {Concerns.length === 0 && <p><span class="status good">Nothing does.</span></p>}
    </div>
  </Card>
);

function readiness(nodes: Node[]): string {
  const others = nodes.filter(({ State }) => State !== "ready").length;
  return others > 0 ? `${number(others)} not ready` : nodes.length > 0 ? "all ready" : "";
}

const Totals = ({ cluster, nodes }: { cluster: Cluster; nodes: Node[] }) => (
  <div class="card stats">
    <div class="stat">
      <h3>Nodes</h3>
      <p><b>{number(nodes.length)}</b> {readiness(nodes)}</p>
    </div>
    <div class="stat">
      <h3>Containers</h3>
      <p><b>{number(cluster.Containers)}</b> {number(cluster.Held)} held</p>
    </div>
    {dimensions.map((dimension) => <FillStat dimension={dimension} room={cluster} />)}
  </div>
);

export function OverviewPage() {
  const cluster = useWatch<Cluster>("summary/cluster");
  const nodes = useRead<Node[]>("summary/nodes");
  const work = useRead<Application[]>("applications");
  const more = work.data && work.data.length > mostApplications && <a href={link("work")}>All {number(work.data.length)}</a>;
  return (
    <>
      <Head title="Overview" about={cluster.data && `Datacenter ${cluster.data.Datacenter}`} />
      <Loaded live={cluster}>
        {(data) => (
          <>
            <Totals cluster={data} nodes={nodes.data ?? []} />
            <div class="columns">
              <div>
                <Attention cluster={data} />
                <Card title="Fleets and jobs" aside={more}>
                  <Loaded live={work}>{(apps) => (apps.length > 0 ? <WorkTable brief apps={apps.slice(0, mostApplications)} /> : <NoWork />)}</Loaded>
                </Card>
              </div>
              <div>
                <Servers nodes={nodes} />
                <Card title={nodes.data ? count(nodes.data.length, "node") : "Nodes"} aside={<MapLegend />}>
                  <Loaded live={nodes}>{(all) => <NodeMap nodes={all} />}</Loaded>
                </Card>
              </div>
            </div>
          </>
        )}
      </Loaded>
    </>
  );
}
