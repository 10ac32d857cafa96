import { route } from "../api/http";
import { useRead } from "../api/live";
import type { Application, UsagePoint } from "../api/types";
import { count, dimensions, number } from "../lib/format";
import { Graph, type Series } from "../parts/graph";
import { Empty, Loaded } from "../parts/states";

function LastHour({ app, points }: { app: Application; points: UsagePoint[] }) {
  const times = points.map(({ Time }) => Date.parse(Time));
  const measured = (of: (point: UsagePoint) => number) => points.map((point) => (point.Measured > 0 ? of(point) : undefined));
  const containers: Series[] = [
    { label: "wanted", tone: "idle", style: "limit", values: points.map((p) => p.Wanted) },
    { label: "ready", tone: "good", values: points.map((p) => p.Ready) },
  ];
  if (app.Kind === "fleet") containers.push({ label: "claimed", tone: "held", values: points.map((p) => p.Claimed) });
  const restarts = points.map((p) => p.Restarts);
  return (
    <div class="graphs">
      {dimensions.map(({ label, of, show }) => (
        <Graph title={label} times={times} show={show} series={[
          { label: "granted", tone: "idle", style: "limit", values: measured((p) => of(p.Granted)) },
          { label: "used", tone: "busy", values: measured((p) => of(p.Used)) },
        ]} />
      ))}
      <Graph title="Containers" times={times} show={number} series={containers} />
      <Graph title="Restarts" times={times} show={number} aside={`${count(restarts.reduce((sum, n) => sum + n, 0), "restart")} in all`}
        series={[{ label: "ended unasked", tone: "bad", style: "column", values: restarts }]} />
    </div>
  );
}

export const Graphs = ({ app }: { app: Application }) => (
  <Loaded live={useRead<UsagePoint[]>(route`application/${app.Name}/history`, { everyMs: 3000 })}>
    {(points) => points.length > 0 ? <LastHour app={app} points={points} /> : (
      <Empty title="Nothing has been measured in the last hour">The leader measures what runs every 15 seconds, and starts afresh after an election.</Empty>
    )}
  </Loaded>
);
