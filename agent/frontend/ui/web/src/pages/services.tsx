import { withParams } from "../api/http";
import { useWatch } from "../api/live";
import type { Instance, Page, Service } from "../api/types";
import { number } from "../lib/format";
import { link } from "../lib/router";
import { Status, Tags, toneOf } from "../parts/badge";
import { Bar } from "../parts/bar";
import { Instances } from "../parts/instances";
import { Card, Head, Tabs } from "../parts/layout";
import { useSelection, WholeList } from "../parts/list";
import { Empty, Loaded } from "../parts/states";
import { Table, type Column } from "../parts/table";
import { IfVisible } from "../parts/visible";
import { Callers } from "./callers";

const segmentsOf = ({ Counts }: Service) =>
  (["passing", "warning", "critical"] as const).map((label) => ({ label, size: Counts[label] ?? 0, tone: toneOf(label) })).filter(({ size }) => size > 0);

const columns: Column<Service>[] = [
  { title: "Service", kind: "label", cell: (s) => s.Name },
  { title: "Health", cell: (s) => <Status of={s.Health} /> },
  { title: "Instances", kind: "chart", cell: (s) => <Bar segments={segmentsOf(s)} /> },
  { title: "", cell: (s) => segmentsOf(s).map(({ label, size }) => `${number(size)} ${label}`).join(", ") },
  { title: "Tags", kind: "wide", cell: (s) => <Tags of={s.Tags} /> },
];

export function ServicesPage() {
  const live = useWatch<Service[]>("summary/services");
  const empty = (
    <IfVisible list="ListServices">
      <Empty title="No services that you may see">A fleet with a port is one, and <code>muster services register FILE</code> adds others.</Empty>
    </IfVisible>
  );
  return (
    <>
      <Head title="Services" />
      <Card>
        <Loaded live={live}>
          {(services) => (
            <WholeList items={services} noun="services" textOf={(s) => [s.Name, s.Health, ...(s.Tags ?? [])].join(" ")} empty={empty}>
              {(rows) => <Table rows={rows} columns={columns} keyOf={(s) => s.Name} hrefOf={(s) => link("services", s.Name)} />}
            </WholeList>
          )}
        </Loaded>
      </Card>
    </>
  );
}

export function ServicePage({ name }: { name: string }) {
  const live = useWatch<Page<Instance>>(withParams("summary/instances", { service: name, ...useSelection() }));
  const empty = <IfVisible list="ListServices"><Empty title="There is no such service">It has no instance that you may see. If one is registered, it appears here.</Empty></IfVisible>;
  return (
    <>
      <Head title={name} parent={{ title: "Services", href: link("services") }} />
      <Tabs views={{ Instances: <Instances live={live} naming="node" empty={empty} />, Callers: <Callers service={name} /> }} />
    </>
  );
}
