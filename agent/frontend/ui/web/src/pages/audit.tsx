import { withParams } from "../api/http";
import { useWatch } from "../api/live";
import type { AuditRecord } from "../api/types";
import { moment, number } from "../lib/format";
import { usePlace } from "../lib/router";
import { Status } from "../parts/badge";
import { Card, Head } from "../parts/layout";
import { WholeList } from "../parts/list";
import { ParamField } from "../parts/param_field";
import { Prose } from "../parts/prose";
import { Empty, Loaded } from "../parts/states";
import { Table, type Column } from "../parts/table";

const mostRead = 500;
const mostTargets = 5;

const targetsOf = ({ Targets = [] }: AuditRecord) =>
  Targets.slice(0, mostTargets).join(", ") + (Targets.length > mostTargets ? ` and ${number(Targets.length - mostTargets)} more` : "");

const detailOf = (r: AuditRecord) => [r.Detail, r.Error, r.Count && r.Count > 1 && `${number(r.Count)} times`].filter(Boolean).join("; ");

const columns: Column<AuditRecord>[] = [
  { title: "Time", cell: (r) => <span class="quiet">{moment(r.Time)}</span> },
  { title: "User", kind: "label", cell: (r) => <span title={[r.Accessor && `token ${r.Accessor}`, r.From && `from ${r.From}`, r.Via && `via ${r.Via}`].filter(Boolean).join(", ")}>{r.User}</span> },
  { title: "Action", kind: "label", cell: (r) => r.Action },
  { title: "Target", kind: "label", cell: targetsOf },
  { title: "Result", cell: (r) => <Status of={r.Result} /> },
  { title: "Detail", kind: "wide", cell: (r) => detailOf(r) && <span class="quiet"><Prose of={detailOf(r)} /></span> },
];

export function AuditPage() {
  const { params } = usePlace();
  const filters = Object.fromEntries(["user", "action", "target"].map((name) => [name, params.get(name) ?? ""]));
  const live = useWatch<AuditRecord[]>(withParams("audit", { ...filters, last: mostRead }));
  const cut = live.data?.length === mostRead && <>These are the newest {mostRead}. Name a user, action or target to go further back.</>;
  return (
    <>
      <Head title="Audit trail" about={cut || "Who did what, newest first."}>
        <ParamField param="user" label="User" />
        <ParamField param="action" label="Action" />
        <ParamField param="target" label="Target" />
      </Head>
      <Card>
        <Loaded live={live}>
          {(records) => (
            <WholeList items={records.toReversed()} noun="records" empty={<Empty title="No records" />}
              textOf={(r) => [r.User, r.Action, ...(r.Targets ?? []), r.Result, detailOf(r)].join(" ")}>
              {(rows) => <Table rows={rows} columns={columns} keyOf={(r) => r.Number} />}
            </WholeList>
          )}
        </Loaded>
      </Card>
    </>
  );
}
