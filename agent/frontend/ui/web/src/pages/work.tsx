import { useWatch } from "../api/live";
import type { Application } from "../api/types";
import { number, pairs } from "../lib/format";
import { link, usePlace } from "../lib/router";
import { Status } from "../parts/badge";
import { Card, Head } from "../parts/layout";
import { WholeList } from "../parts/list";
import { describeProgress, ProgressBar } from "../parts/progress";
import { Empty, Loaded } from "../parts/states";
import { Table, type Column } from "../parts/table";
import { Age } from "../parts/time";

const briefColumns: Column<Application>[] = [
  { title: "Name", kind: "label", cell: (app) => app.Name },
  { title: "Kind", cell: (app) => <span class="quiet">{app.Kind}</span> },
  { title: "State", cell: (app) => <Status of={app.State} /> },
  { title: "Progress", kind: "chart", cell: (app) => <ProgressBar app={app} /> },
  { title: "", cell: describeProgress },
];

const allColumns: Column<Application>[] = [
  ...briefColumns,
  { title: "Claimed", kind: "number", cell: (app) => app.Claimed > 0 && number(app.Claimed) },
  { title: "Draining", kind: "number", cell: (app) => app.Draining > 0 && number(app.Draining) },
  { title: "Queue", kind: "label", cell: (app) => <a href={link("queues", "", { q: app.Queue })}>{app.Queue}</a> },
  { title: "Age", kind: "number", cell: (app) => <Age of={app.CreatedAt} /> },
];

export const WorkTable = ({ apps, brief }: { apps: Application[]; brief?: boolean }) => (
  <Table rows={apps} columns={brief ? briefColumns : allColumns} keyOf={(app) => app.Name} hrefOf={(app) => link("work", app.Name)} />
);

export const NoWork = () => (
  <Empty title="No fleets or jobs">
    <code>muster apply FILE</code> adds some, and <code>muster run -- uname -a</code> runs one command.
  </Empty>
);

export function WorkPage() {
  const live = useWatch<Application[]>("applications");
  const queue = usePlace().params.get("queue");
  const inQueue = (app: Application) => !queue || `${app.Queue}.`.startsWith(`${queue}.`);
  return (
    <>
      <Head title="Fleets and jobs" about={queue && <>In queue {queue}. <a href={link("work")}>Show all</a></>} />
      <Card>
        <Loaded live={live}>
          {(apps) => (
            <WholeList items={apps.filter(inQueue)} noun="fleets and jobs" empty={<NoWork />}
              textOf={(app) => [app.Name, app.Kind, app.State, app.Queue, app.User, ...pairs(app.Labels)].join(" ")}>
              {(page) => <WorkTable apps={page} />}
            </WholeList>
          )}
        </Loaded>
      </Card>
    </>
  );
}
