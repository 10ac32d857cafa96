import type { Node } from "../api/types";
import { count, percent } from "../lib/format";
import { link } from "../lib/router";
import { toneOf } from "../parts/badge";
import { NoNodes } from "./nodes";

/** Beyond so many nodes, tiles lose their labels. */
const mostLabelled = 18;

function Tile({ node, labelled }: { node: Node; labelled: boolean }) {
  const use = node.Room ? percent(node.Room.Use) : "";
  const detail = node.State !== "ready" ? node.State : node.Room ? count(node.Containers, "container") : "takes no work";
  const label = `${node.Name}: ${detail}${use && `, ${use} granted`}`;
  return (
    <a class={node.State !== "ready" ? `marked ${toneOf(node.State)}` : node.Room ? "" : "workless"} href={link("nodes", node.Name)}
      style={{ "--use": Math.min(node.Room?.Use ?? 0, 1) }} title={label} aria-label={label} tabIndex={labelled ? 0 : -1}>
      {labelled && <><span class="name">{node.Name}</span><b>{use}</b><small>{detail}</small></>}
    </a>
  );
}

export function NodeMap({ nodes }: { nodes: Node[] }) {
  if (nodes.length === 0) return <NoNodes />;
  const labelled = nodes.length <= mostLabelled;
  return <div class={`map ${labelled ? "labelled" : ""}`}>{nodes.map((node) => <Tile key={node.Name} node={node} labelled={labelled} />)}</div>;
}

export const MapLegend = () => <span class="ramp" title="The granted share of CPU or of memory, whichever is greater">empty <i /> full</span>;
