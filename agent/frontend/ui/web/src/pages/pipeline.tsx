import type { Run, Step } from "../api/types";
import { number, pairs } from "../lib/format";
import { layersOf } from "../lib/layers";
import { link } from "../lib/router";
import { Status, Tags, toneOf } from "../parts/badge";
import { WholeList } from "../parts/list";
import { Prose } from "../parts/prose";
import { Table, type Column } from "../parts/table";
import { Age } from "../parts/time";

/** In pixels. Across, the graph is measured in hundredths of its width. */
const [boxHeight, gap, leastBoxWidth] = [58, 40, 150];

interface Spot {
  x: number;
  layer: number;
  /** How many share its layer. */
  among: number;
}

const topOf = (layer: number) => layer * (boxHeight + gap);

/** An edge that passes over a layer runs along the side of a box there, and not behind it. */
function edge(from: Spot, to: Spot, layers: string[][]): string {
  let [x, path] = [from.x, `M${from.x} ${topOf(from.layer) + boxHeight}`];
  for (let layer = from.layer + 1; layer <= to.layer; layer++) {
    const slot = 100 / (layers[layer]?.length ?? 1);
    const next = layer === to.layer ? to.x : Math.min(Math.max(Math.round(to.x / slot) * slot, 2), 98);
    const middle = topOf(layer) - gap / 2;
    path += `C${x} ${middle} ${next} ${middle} ${next} ${topOf(layer)}${layer < to.layer ? `v${boxHeight}` : ""}`;
    x = next;
  }
  return path;
}

function Box({ name, step, spot, current }: { name: string; step?: Step; spot: Spot; current: boolean }) {
  const style = { left: `${spot.x}%`, top: `${topOf(spot.layer)}px`, height: `${boxHeight}px`, width: `min(220px, ${86 / spot.among}%)` };
  const after = step?.After ? `, after ${step.After.join(", ")}` : "";
  return (
    <a class={step ? toneOf(step.State) : "outside"} style={style} href={link("work", name, { tab: step && "pipeline" })} title={name + after} aria-current={current} data-row>
      <span class="name">{name}</span>
      {step ? <span><Status of={step.State} /> <span class="quiet">{number(step.Succeeded)}/{number(step.Count)}</span></span> : <span class="quiet">not a step</span>}
    </a>
  );
}

/** Draws each job below those that it comes after. */
export function Pipeline({ steps, current }: { steps: Step[]; current: string }) {
  const byName = new Map(steps.map((step) => [step.Name, step]));
  const layers = layersOf(new Map(steps.map((step) => [step.Name, step.After ?? []])));
  const spots = new Map(layers.flatMap((names, layer) => names.map((name, i) => [name, { x: (100 * (i + 0.5)) / names.length, layer, among: names.length }])));
  const height = topOf(layers.length) - gap;
  const edges = steps.flatMap((step) => (step.After ?? []).map((before) => {
    const [from, to] = [spots.get(before), spots.get(step.Name)];
    return from && to && <path d={edge(from, to, layers)}><title>{`${step.Name} comes after ${before}`}</title></path>;
  }));
  const noted = steps.filter((step) => step.Note);
  return (
    <>
      <div class="pipeline">
        <div style={{ height: `${height}px`, minWidth: `${Math.max(...layers.map((names) => names.length)) * leastBoxWidth}px` }}>
          <svg viewBox={`0 0 100 ${height}`} preserveAspectRatio="none">{edges}</svg>
          {[...spots].map(([name, spot]) => <Box key={name} name={name} step={byName.get(name)} spot={spot} current={name === current} />)}
        </div>
      </div>
      {noted.length > 0 && (
        <div class="concerns notes">
          {noted.map(({ Name, Note = "" }) => <a key={Name} href={link("work", Name)}><span class="name">{Name}</span><span class="clamp"><Prose of={Note} /></span></a>)}
        </div>
      )}
    </>
  );
}

const runColumns: Column<Run>[] = [
  { title: "Run", kind: "label", cell: (run) => run.Name },
  { title: "State", cell: (run) => <Status of={run.State} /> },
  { title: "Jobs done", kind: "number", cell: (run) => `${number(run.Succeeded)} of ${number(run.Jobs)}` },
  { title: "Submitter", kind: "label", cell: (run) => run.Submitter },
  { title: "Age", kind: "number", cell: (run) => <Age of={run.CreatedAt} /> },
  { title: "Parameters", kind: "wide", cell: (run) => run.Parameters && <Tags of={pairs(run.Parameters)} /> },
];

export const Runs = ({ runs }: { runs: Run[] }) => (
  <WholeList items={runs.toReversed()} noun="runs" textOf={(run) => [run.Name, run.State, run.Submitter, ...pairs(run.Parameters)].join(" ")} empty={null}>
    {(rows) => <Table rows={rows} columns={runColumns} keyOf={(run) => run.Name} hrefOf={(run) => link("work", run.Name, { tab: "pipeline" })} />}
  </WholeList>
);
