import { route, withParams } from "../api/http";
import { useRead, useWatch } from "../api/live";
import type { Application, Container, Page } from "../api/types";
import { moment, number, pairs, resources } from "../lib/format";
import { link } from "../lib/router";
import { Badge, Tags } from "../parts/badge";
import type { Segment } from "../parts/bar";
import { Containers } from "../parts/containers";
import { Card, Facts, Head, Tabs } from "../parts/layout";
import { LogView } from "../parts/logs";
import { describeProgress, ProgressBar, segmentsOf } from "../parts/progress";
import { Empty, Loaded } from "../parts/states";
import { Age } from "../parts/time";
import { Actions } from "./application_actions";
import { Events, Results, Revisions } from "./application_history";
import { Why } from "./why";

/** How many containers' logs are merged. Each costs a request at every poll. */
const mostMerged = 8;

const parent = { title: "Fleets and jobs", href: link("work") };

function describeRollout({ Rollout, Revision, RollbackAt, Update }: Application): string {
  if (!Rollout) return `Revision ${Revision}`;
  if (Rollout.Paused) return `The rollout of revision ${Revision} is paused`;
  if (Rollout.AwaitsPromotion) return `The canaries of revision ${Revision} wait to be promoted`;
  const deadline = RollbackAt ? `; back to ${Rollout.From} at ${moment(RollbackAt)} unless it gets further` : "";
  return `Rolling out revision ${Revision} (${Update?.Strategy})${deadline}`;
}

function Progress({ app }: { app: Application }) {
  const counts: Segment[] = [...segmentsOf(app), { label: "claimed", size: app.Claimed, tone: "held" }];
  return (
    <Card>
      <div class="progress">
        <p><b>{describeProgress(app)}</b><span class="quiet">{app.Kind === "fleet" && describeRollout(app)}</span></p>
        <ProgressBar app={app} />
        <ul class="legend">
          {counts.map(({ label, size, tone }) => (size > 0 || app.Kind === "fleet" || tone !== "held") && (
            <li class={size > 0 ? "" : "none"}><i class={tone} />{number(size)} {label}</li>
          ))}
          {app.Missing > 0 && <li><i class="rest" />{number(app.Missing)} waiting</li>}
        </ul>
      </div>
      <Why app={app} />
    </Card>
  );
}

function MergedLogs({ name }: { name: string }) {
  const live = useRead<Page<Container>>(withParams("summary/containers", { application: name, limit: mostMerged }));
  return (
    <Loaded live={live}>
      {({ Items, Total, Groups }) => {
        const all = Groups.live || Total;
        const ids = Items.slice(0, all).filter((c) => c.Phase !== "unknown").map((c) => c.ID);
        return <LogView named containers={ids} about={all > ids.length ? `From ${ids.length} of ${number(all)} containers; each has its own page.` : ""} />;
      }}
    </Loaded>
  );
}

const Settings = ({ app: { Template, Buffer, Schedule, ...app } }: { app: Application }) => (
  <Facts of={{
    Command: Template?.Command && <code>{Template.Command.map((word) => (/^\S+$/.test(word) ? word : JSON.stringify(word))).join(" ")}</code>,
    Image: Template?.Image && <code>{Template.Image}</code>,
    "Each takes": Template && resources(Template.Resources),
    Size: Buffer ? `${Buffer.Ready} unclaimed${Buffer.Max ? `, among at most ${Buffer.Max}` : ""}` : app.EveryNode ? "one on every node" : number(app.Count),
    Update: app.Update?.Strategy,
    Schedule: Schedule && `${Schedule.Cron} (${Schedule.TimeZone})`,
    Labels: app.Labels && <Tags of={pairs(app.Labels)} most={Infinity} />,
    Owner: app.User,
    Created: moment(app.CreatedAt),
  }} />
);

export function ApplicationPage({ name }: { name: string }) {
  const live = useWatch<Application>(route`application/${name}`);
  const app = live.data;
  const about = app && <>{app.Kind} in queue <a href={link("queues", "", { q: app.Queue })}>{app.Queue}</a>, created <Age of={app.CreatedAt} /> ago</>;
  return (
    <>
      <Head title={name} parent={parent} beside={app && <Badge>{app.State}</Badge>} about={about}>
        {app && <Actions app={app} />}
      </Head>
      <Loaded live={live} missing={<Empty title="There is no fleet or job of this name">It may have been deleted. If it is applied, it appears here.</Empty>}>
        {(app) => (
          <>
            <Progress app={app} />
            <Tabs views={{
              Containers: <Containers of={{ application: name }} />,
              Logs: <MergedLogs name={name} />,
              Events: <Events app={app} />,
              Revisions: app.Kind === "fleet" && <Revisions app={app} />,
              Results: app.Kind === "job" && <Results app={app} />,
              Settings: <Settings app={app} />,
            }} />
          </>
        )}
      </Loaded>
    </>
  );
}
