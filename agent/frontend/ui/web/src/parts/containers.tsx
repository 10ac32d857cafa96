import { withParams } from "../api/http";
import { useRead } from "../api/live";
import type { Container, Exit, Page } from "../api/types";
import { hostPort } from "../lib/format";
import { link } from "../lib/router";
import { Badge, Status } from "./badge";
import { PagedList, useSelection } from "./list";
import { Empty, Loaded } from "./states";
import { Table, type Column } from "./table";
import { Age } from "./time";

export const describeExit = ({ Code, Message }: Exit) => (Code < 0 ? Message : `exit status ${Code}${Message && ` (${Message})`}`);

export const addresses = (c: Container) => Object.entries(c.Ports).map(([name, port]) => `${name} ${hostPort(c.Address, port)}`);

export const Marks = ({ of: c }: { of: Container }) => (
  <span class="marks">
    <Status of={c.Ready ? "ready" : c.Phase} />
    {c.Held && <Badge>{c.Claimed ? "claimed" : "held"}</Badge>}
    {c.Draining && <Badge>draining</Badge>}
  </span>
);

function note(c: Container): string {
  const unmet = c.Ready ? undefined : c.Conditions?.find((condition) => !condition.True && condition.Message);
  if (c.Notice) return `queue ${c.Notice.For} wants its room`;
  if (c.Drain) return c.Drain.Reason + (c.HeldUntil ? `; waiting for ${c.HeldUntil}` : "");
  if (c.Process.Exit) return describeExit(c.Process.Exit);
  return unmet ? `${unmet.Name}: ${unmet.Message}` : (c.Process.Preparing ?? "");
}

const node: Column<Container> = { title: "Node", kind: "label", cell: (c) => <a href={link("nodes", c.Node)}>{c.Node}</a> };
const application: Column<Container> = { title: "Of", kind: "label", cell: (c) => <a href={link("work", c.Application)}>{c.Application}</a> };

const columnsWith = (owner: Column<Container>): Column<Container>[] => [
  { title: "Container", kind: "label", cell: (c) => <code>{c.ID}</code> },
  { title: "State", cell: (c) => <Marks of={c} /> },
  { title: "Index", kind: "number", cell: (c) => c.Index },
  { title: "Revision", kind: "number", cell: (c) => c.Revision },
  owner,
  { title: "Ports", cell: (c) => !c.EndedAt && addresses(c).map((address) => <div><code class="quiet">{address}</code></div>) },
  { title: "Age", kind: "number", cell: (c) => <Age of={c.CreatedAt} /> },
  { title: "Note", kind: "wide", cell: (c) => <span class="quiet clamp">{note(c)}</span> },
];

export function Containers({ of }: { of: { application: string } | { node: string } }) {
  const live = useRead<Page<Container>>(withParams("summary/containers", { ...of, ...useSelection() }));
  const columns = columnsWith("node" in of ? application : node);
  return (
    <Loaded live={live}>
      {(page) => (
        <PagedList page={page} noun="containers" groups={["ready", "unready", "claimed", "held", "draining", "ended", "failed"]} empty={<Empty title="No containers" />}>
          {(rows) => <Table rows={rows} columns={columns} keyOf={(c) => c.ID} hrefOf={(c) => link("containers", c.ID)} />}
        </PagedList>
      )}
    </Loaded>
  );
}
