import { useWatch } from "../api/live";
import type { SecretStatus } from "../api/types";
import { Badge } from "../parts/badge";
import { Card, Head } from "../parts/layout";
import { WholeList } from "../parts/list";
import { Empty, Loaded } from "../parts/states";
import { Table, type Column } from "../parts/table";
import { Age } from "../parts/time";

const Storage = ({ of }: { of: SecretStatus }) =>
  of.Unreadable ? <Badge tone="bad">this cluster lacks its key</Badge> : of.Encrypted ? <span class="quiet">encrypted</span> : <Badge tone="warn">not encrypted</Badge>;

const columns: Column<SecretStatus>[] = [
  { title: "Secret", kind: "wide", cell: (s) => s.Name },
  { title: "Stored", cell: (s) => <Storage of={s} /> },
  { title: "Version", kind: "label", cell: (s) => <code class="quiet">{s.Version}</code> },
  { title: "Set by", kind: "label", cell: (s) => s.Author },
  { title: "Age", kind: "number", cell: (s) => <Age of={s.UpdatedAt} /> },
];

/** It never asks for a value, so none can reach the browser. */
export function SecretsPage() {
  const live = useWatch<SecretStatus[]>("secrets");
  const empty = <Empty title="No secrets that you may see"><code>muster secret put NAME</code> adds one.</Empty>;
  return (
    <>
      <Head title="Secrets" about={<>Only names are shown here. <code>muster secret get NAME</code> reads a value.</>} />
      <Card>
        <Loaded live={live}>
          {(secrets) => (
            <WholeList items={secrets} noun="secrets" textOf={(s) => `${s.Name} ${s.Author ?? ""}`} empty={empty}>
              {(rows) => <Table rows={rows} columns={columns} keyOf={(s) => s.Name} />}
            </WholeList>
          )}
        </Loaded>
      </Card>
    </>
  );
}
