import { route, withParams } from "../api/http";
import { useRead } from "../api/live";
import type { Intention, ServiceCaller } from "../api/types";
import { link } from "../lib/router";
import { Status } from "../parts/badge";
import { WholeList } from "../parts/list";
import { Empty, Loaded } from "../parts/states";
import { Table, type Column } from "../parts/table";
import { Age } from "../parts/time";

const callerColumns: Column<ServiceCaller>[] = [
  { title: "Caller", kind: "label", cell: (c) => (c.Kind ? <a href={link("work", c.Name)} data-row>{c.Name}</a> : c.Name) },
  { title: "Kind", cell: (c) => c.Kind && <span class="quiet">{c.Kind}</span> },
  { title: "Connections", cell: (c) => <Status of={c.Allowed ? "allowed" : "denied"} /> },
  { title: "Last turned away", kind: "wide", cell: (c) => c.DeniedAt && <><Age of={c.DeniedAt} /> ago</> },
];

const intentionColumns: Column<Intention>[] = [
  { title: "From", kind: "label", cell: (i) => i.SourceName },
  { title: "To", kind: "label", cell: (i) => i.DestinationName },
  { title: "Action", cell: (i) => <Status of={i.Action} /> },
  { title: "Note", kind: "wide", cell: (i) => <span class="quiet">{i.Declared ? "from allow in the fleet's file" : i.Description}</span> },
];

/** Who calls a service, and the intentions that decide whether they may. */
export function Callers({ service }: { service: string }) {
  const seldom = { everyMs: 2000 };
  const callers = useRead<ServiceCaller[]>(route`summary/callers/${service}`, seldom);
  const intentions = useRead<Record<string, Intention[]>>(withParams("connect/intentions/match", { by: "destination", name: service }), seldom);
  const empty = <Empty title="No callers that you may see">A fleet or job with an <code>upstream</code> to this service is one.</Empty>;
  return (
    <>
      <section aria-label="Callers">
        <Loaded live={callers}>
          {(all) => (
            <WholeList items={all} noun="callers" textOf={(c) => `${c.Name} ${c.Allowed ? "allowed" : "denied"}`} empty={empty}>
              {(rows) => <Table rows={rows} columns={callerColumns} keyOf={(c) => c.Name} />}
            </WholeList>
          )}
        </Loaded>
      </section>
      <header class="within"><h2>Intentions</h2>The first that matches a caller decides</header>
      <section aria-label="Intentions">
        <Loaded live={intentions}>
          {({ [service]: rows = [] }) => rows.length === 0 ? <Empty title="No intention applies to this service" /> : (
            <Table rows={rows} columns={intentionColumns} keyOf={(i) => `${i.SourceName} ${i.DestinationName}`} />
          )}
        </Loaded>
      </section>
    </>
  );
}
