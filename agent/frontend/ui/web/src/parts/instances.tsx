import type { ComponentChildren } from "preact";
import type { Live } from "../api/live";
import type { Check, Instance, Page } from "../api/types";
import { hostPort } from "../lib/format";
import { link } from "../lib/router";
import { Status, Tags, toneOf } from "./badge";
import { PagedList } from "./list";
import { Loaded } from "./states";
import { Table, type Column } from "./table";
import { Age } from "./time";

/** An agent sends a new output only now and then while the status stays the same, so its age is given. */
export const CheckOutput = ({ check }: { check: Check }) => (
  <>
    <pre>{check.Output || `${check.Status}, with no output`}</pre>
    {check.OutputAt && <small class="quiet">recorded <Age of={check.OutputAt} /> ago</small>}
  </>
);

/** A check that opens to show its output. One that does not pass is open from the start. */
const CheckLine = ({ check }: { check: Check }) => (
  <details class="check" open={check.Status !== "passing"}>
    <summary class={`status ${toneOf(check.Status)}`} title={check.Status}>{check.Name || check.CheckID}</summary>
    <CheckOutput check={check} />
  </details>
);

const owners: Record<"node" | "service", Column<Instance>> = {
  node: { title: "Node", kind: "label", cell: ({ Node }) => <a href={link("nodes", Node.Node)} data-row>{Node.Node}</a> },
  service: { title: "Service", kind: "label", cell: ({ Service }) => <a href={link("services", Service.Service)} data-row>{Service.Service}</a> },
};

const columnsWith = (owner: Column<Instance>): Column<Instance>[] => [
  { title: "Instance", kind: "label", cell: (i) => <code>{i.Service.ID}</code> },
  { title: "Health", cell: (i) => <Status of={i.Health} /> },
  owner,
  { title: "Address", kind: "label", cell: (i) => <code class="quiet">{hostPort(i.Service.Address || i.Node.Address, i.Service.Port)}</code> },
  { title: "Tags", kind: "label", cell: (i) => <Tags of={i.Service.Tags} most={3} /> },
  { title: "Checks", kind: "wide", cell: (i) => <div class="checks">{i.Checks.map((check) => <CheckLine key={check.CheckID} check={check} />)}</div> },
];

interface Props {
  live: Live<Page<Instance>>;
  /** Which of the two differs from row to row. */
  naming: keyof typeof owners;
  empty: ComponentChildren;
}

export const Instances = ({ live, naming, empty }: Props) => (
  <Loaded live={live}>
    {(page) => (
      <PagedList page={page} noun="instances" groups={["passing", "warning", "critical"]} empty={empty}>
        {(rows) => <Table rows={rows} columns={columnsWith(owners[naming])} keyOf={(i) => `${i.Node.Node}/${i.Service.ID}`} />}
      </PagedList>
    )}
  </Loaded>
);
