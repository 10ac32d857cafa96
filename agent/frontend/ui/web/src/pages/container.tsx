import { withParams } from "../api/http";
import { useWatch } from "../api/live";
import type { Container, Page } from "../api/types";
import { moment, resources } from "../lib/format";
import { link, usePlace } from "../lib/router";
import { addresses, describeExit, Marks } from "../parts/containers";
import { Card, Facts, Head } from "../parts/layout";
import { Choices } from "../parts/list";
import { LogView } from "../parts/logs";
import { Empty, Loaded } from "../parts/states";
import { Age } from "../parts/time";

const Details = ({ of: c }: { of: Container }) => (
  <Facts of={{
    Node: <a href={link("nodes", c.Node)}>{c.Node}</a>,
    Ports: addresses(c).length > 0 && <code>{addresses(c).join(", ")}</code>,
    Takes: resources(c.Resources),
    Fetching: c.Process.Preparing,
    Held: c.HeldSince && <>for <Age of={c.HeldSince} />, waiting for {c.HeldUntil}</>,
    "Removed because": c.Drain?.Reason,
    Notice: c.Notice && `queue ${c.Notice.For} wants its room`,
    Conditions: c.Conditions?.length && c.Conditions.map(({ Name, True, Message }) => (
      <div><span class={`status ${True ? "good" : "idle"}`}>{Name}: {String(True)}</span> <span class="quiet">{Message}</span></div>
    )),
    Ended: c.EndedAt && `${moment(c.EndedAt)}${c.Process.Exit ? `, ${describeExit(c.Process.Exit)}` : ""}`,
  }} />
);

function Output({ of: c }: { of: Container }) {
  const task = usePlace().params.get("task") ?? undefined;
  const tasks = c.Process.Group?.Tasks?.map(({ Name }) => Name);
  return <LogView key={task} containers={[c.ID]} task={task}>{tasks && <Choices param="task" first="the program" others={tasks} />}</LogView>;
}

export function ContainerPage({ id }: { id: string }) {
  const { data, error } = useWatch<Page<Container>>(withParams("summary/containers", { id }));
  const c = data && (data.Items[0] ?? null);
  return (
    <>
      <Head title={id} parent={c ? { title: c.Application, href: link("work", c.Application) } : undefined} beside={c && <Marks of={c} />}
        about={c && <>container {c.Index} of revision {c.Revision}, created <Age of={c.CreatedAt} /> ago</>} />
      <Loaded live={{ data: c, error }} missing={<Empty title="There is no such container">Of those that have ended, only the latest are kept.</Empty>}>
        {(found) => (
          <>
            <Card><Details of={found} /></Card>
            <Card><Output of={found} /></Card>
          </>
        )}
      </Loaded>
    </>
  );
}
