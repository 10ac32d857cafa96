import { route } from "../api/http";
import { useRead } from "../api/live";
import type { Application, Result, Revision } from "../api/types";
import { moment, number } from "../lib/format";
import { link } from "../lib/router";
import { Badge, Status } from "../parts/badge";
import { describeExit } from "../parts/containers";
import { WholeList } from "../parts/list";
import { Empty, Loaded } from "../parts/states";
import { Table } from "../parts/table";
import { Age } from "../parts/time";

export function Events({ app }: { app: Application }) {
  const events = (app.Events ?? []).map((event, i) => ({ ...event, i })).reverse();
  if (events.length === 0) return <Empty title="No events" />;
  return (
    <Table rows={events} keyOf={(event) => event.i} columns={[
      { title: "Time", cell: (event) => <span class="quiet">{moment(event.Time)}</span> },
      { title: "Age", kind: "number", cell: (event) => <Age of={event.Time} /> },
      { title: "Event", kind: "wide", cell: (event) => event.Message },
    ]} />
  );
}

export function useRevisions(app: Application) {
  const live = useRead<Revision[]>(route`application/${app.Name}/revisions`);
  return { ...live, data: live.data && live.data.toSorted((a, b) => b.Number - a.Number) };
}

export const verdictOn = (r: Revision) => (r.Failed ? "failed" : r.Rejected ? "rolled back from" : r.Superseded ? "superseded" : "");

export const Revisions = ({ app }: { app: Application }) => (
  <Loaded live={useRevisions(app)}>
    {(revisions) => (
      <Table rows={revisions} keyOf={(r) => r.Number} columns={[
        { title: "Revision", kind: "number", cell: (r) => r.Number },
        { title: "", cell: (r) => (verdictOn(r) ? <Badge>{verdictOn(r)}</Badge> : r.Number === app.Revision && <Badge tone="busy">current</Badge>) },
        { title: "Containers", kind: "number", cell: (r) => number(r.Live) },
        { title: "Created", cell: (r) => <span class="quiet">{moment(r.CreatedAt)}</span> },
        { title: "Author", kind: "label", cell: (r) => r.Author },
        { title: "Cause", kind: "wide", cell: (r) => r.Cause },
      ]} />
    )}
  </Loaded>
);

const indexesOf = ({ First, Last }: Result) => (Last > First ? `${First}–${Last}` : `${First}`);

export const Results = ({ app }: { app: Application }) => (
  <Loaded live={useRead<Result[]>(route`application/${app.Name}/results`)}>
    {(results) => (
      <WholeList items={results} noun="results" textOf={(r) => `${indexesOf(r)} ${r.State}`} empty={<Empty title="No results yet" />}>
        {(rows) => (
          <Table rows={rows} keyOf={(r) => r.First} columns={[
            { title: "Indexes", cell: indexesOf },
            { title: "State", cell: (r) => <Status of={r.State} /> },
            { title: "Failures", kind: "number", cell: (r) => r.Failures },
            { title: "Last failure", kind: "wide", cell: (r) => r.Exit && describeExit(r.Exit) },
            { title: "Output", cell: (r) => r.LastFailed && <a class="link" href={link("containers", r.LastFailed)}>Read the failure</a> },
          ]} />
        )}
      </WholeList>
    )}
  </Loaded>
);
