import { withParams } from "../api/http";
import { useRead, useWatch } from "../api/live";
import type { Hours, UsageReport, UsageRow } from "../api/types";
import { number } from "../lib/format";
import { usePlace } from "../lib/router";
import { Card, Head } from "../parts/layout";
import { Choices, WholeList } from "../parts/list";
import { ParamField } from "../parts/param_field";
import { Empty, Loaded } from "../parts/states";
import { Table, type Column } from "../parts/table";

const decimals = new Intl.NumberFormat("en", { minimumFractionDigits: 3, maximumFractionDigits: 3 });

const amounts: Record<string, (row: { Reserved: Hours; Used: Hours }) => number> = {
  "Core hours reserved": (row) => row.Reserved.Core,
  "Core hours used": (row) => row.Used.Core,
  "GiB hours reserved": (row) => row.Reserved.MemoryGiB,
  "GiB hours used": (row) => row.Used.MemoryGiB,
  "GPU hours": (row) => row.Reserved.GPU,
};

/** A report by one column leaves the others out. */
const subjectOf = (row: UsageRow) => row.Day ?? row.Queue ?? row.User ?? row.Application ?? "nobody";

const columnsBy = (by: string): Column<UsageRow>[] => [
  { title: by.replace(/^./, (first) => first.toUpperCase()), kind: "wide", cell: subjectOf },
  ...Object.entries(amounts).map(([title, of]): Column<UsageRow> => ({ title, kind: "number", cell: (row) => decimals.format(of(row)) })),
  { title: "Ended", kind: "number", cell: (row) => number(row.Ended) },
];

const Totals = ({ rows }: { rows: UsageRow[] }) => (
  <div class="card stats">
    {Object.entries(amounts).map(([title, of]) => (
      <div class="stat"><h3>{title}</h3><p><b>{decimals.format(rows.reduce((sum, row) => sum + of(row), 0))}</b></p></div>
    ))}
  </div>
);

export function UsagePage() {
  useWatch("summary/queues"); // a report cannot block, and this moves when containers begin and end
  const { params } = usePlace();
  const given = (name: string) => params.get(name) ?? "";
  const live = useRead<UsageReport>(withParams("report", { by: given("by") || "queue", from: given("from"), to: given("to") }), { everyMs: 3000 });
  const report = live.data;
  return (
    <>
      <Head title="Usage" about={report && `From ${report.From} to ${report.To}, in UTC. What a container has used counts once it has ended.`}>
        <ParamField param="from" label="From" date />
        <ParamField param="to" label="To" date />
      </Head>
      {report && <Totals rows={report.Rows} />}
      <Card>
        <div class="toolbar"><span class="quiet">By</span><Choices param="by" first="queue" others={["user", "application", "day"]} /></div>
        <Loaded live={live}>
          {({ By, Rows }) => (
            <WholeList items={Rows} noun="rows" textOf={subjectOf} empty={<Empty title="Nothing that you may see ran on these days" />}>
              {(rows) => <Table rows={rows} columns={columnsBy(By.join(", "))} keyOf={subjectOf} />}
            </WholeList>
          )}
        </Loaded>
      </Card>
    </>
  );
}
