import { useRead, type Live } from "../api/live";
import type { Node, ServerHealth } from "../api/types";
import { count } from "../lib/format";
import { link } from "../lib/router";
import { Badge, Status } from "../parts/badge";
import { Card } from "../parts/layout";
import { Loaded } from "../parts/states";

export function Servers({ nodes }: { nodes: Live<Node[]> }) {
  const leader = useRead<string>("status/leader").data;
  // The leader asks every server for this, and tells only operators. Others see what gossip says.
  const { data, error } = useRead<ServerHealth>("operator/autopilot/health", { everyMs: 3000 });
  const health = error ? undefined : data;
  const unknown = error && error.code !== "denied" && "Their health is not known";
  const tolerance = health && (health.FailureTolerance > 0 ? `Can lose ${count(health.FailureTolerance, "server")}` : "None to spare");
  return (
    <Card title="Servers" aside={tolerance ?? unknown}>
      <Loaded live={nodes}>
        {(all) => (
          <div class="servers">
            {all.filter(({ Server }) => Server).map(({ Name, Server, State }) => {
              const inRaft = health?.Servers.find((server) => server.Name === Name);
              return (
                <a key={Name} href={link("nodes", Name)}>
                  <span class="name">{Name}</span>
                  <span>
                    {Server === leader && <Badge tone="busy">leader</Badge>}
                    {inRaft && !inRaft.Voter && <Badge>no vote</Badge>}
                  </span>
                  <code class="quiet">{Server}</code>
                  <Status of={!inRaft || State === "failed" ? State : inRaft.Healthy ? "healthy" : "unhealthy"} />
                </a>
              );
            })}
          </div>
        )}
      </Loaded>
    </Card>
  );
}
