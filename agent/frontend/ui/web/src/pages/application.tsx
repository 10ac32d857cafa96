import { route, withParams } from "../api/http";
import { useRead, useWatch } from "../api/live";
import type { Application, Container, Page, Run, Step, VolumeStatus } from "../api/types";
import { moment, number, pairs, resources } from "../lib/format";
import { link, usePlace } from "../lib/router";
import { Badge, Tags } from "../parts/badge";
import type { Segment } from "../parts/bar";
import { Containers } from "../parts/containers";
import { Card, Facts, Head, Tabs } from "../parts/layout";
import { Choices } from "../parts/list";
import { LogView } from "../parts/logs";
import { describeProgress, ProgressBar, segmentsOf } from "../parts/progress";
import { Empty, Loaded } from "../parts/states";
import { Age } from "../parts/time";
import { Actions } from "./application_actions";
import { Graphs } from "./application_graphs";
import { Events, Results, Revisions } from "./application_history";
import { Pipeline, Runs } from "./pipeline";
import { VolumeList } from "./volumes";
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

function MergedLogs({ name, show }: { name: string; show: string }) {
  const live = useRead<Page<Container>>(withParams("summary/containers", { application: name, show, limit: mostMerged }));
  return (
    <Loaded live={live}>
      {({ Items, Total, Groups }) => {
        const ids = Items.filter((c) => c.Phase !== "unknown").map((c) => c.ID);
        return (
          <LogView named containers={ids} about={Total > ids.length ? `From ${ids.length} of ${number(Total)} containers; each has its own page.` : ""}>
            <Choices param="show" first="all" others={["live", "failed"]} counts={Groups} />
          </LogView>
        );
      }}
    </Loaded>
  );
}

function describeSize({ Buffer: buffer, Autoscale: load, EveryNode, Count, InSchedule }: Application): string {
  const bounds = buffer ?? load;
  if (!bounds) return EveryNode ? "one on every node" : number(Count);
  const room = buffer?.Counter ?? buffer?.List;
  const rule = !buffer ? "follows its load" : buffer.Webhook ? "follows its webhook" : `${buffer.Ready} ${room ? `free in ${room}` : "unclaimed"}`;
  const parts = [rule, bounds.Min && `at least ${number(bounds.Min)} in all`, bounds.Max && `at most ${number(bounds.Max)} in all`];
  return parts.filter(Boolean).join(", ") + (InSchedule ? `; but its schedule ${InSchedule} is in force now` : "");
}

const Links = ({ section, names }: { section: string; names: string[] }) => (
  <>{names.map((name, i) => <>{i > 0 && ", "}<a href={link(section, name)}>{name}</a></>)}</>
);

const Settings = ({ app: { Template, Schedule, ...app } }: { app: Application }) => (
  <Facts of={{
    Command: Template?.Command && <code>{Template.Command.map((word) => (/^\S+$/.test(word) ? word : JSON.stringify(word))).join(" ")}</code>,
    Image: Template?.Image && <code>{Template.Image}</code>,
    "Each takes": Template && resources(Template.Resources),
    Size: describeSize(app),
    Update: app.Update?.Strategy,
    Schedule: Schedule && `${Schedule.Cron} (${Schedule.TimeZone})`,
    "Comes after": app.After && <Links section="work" names={app.After} />,
    Calls: Template?.Upstreams && <Links section="services" names={Template.Upstreams.map((u) => u.Service ?? u.Name)} />,
    Labels: app.Labels && <Tags of={pairs(app.Labels)} most={Infinity} />,
    Owner: app.User,
    Created: moment(app.CreatedAt),
  }} />
);

function Views({ app }: { app: Application }) {
  const { Name: name, Kind: kind } = app;
  const show = usePlace().params.get("show") ?? "";
  const ofJob = (path: string) => (kind === "job" ? path : undefined);
  const steps = useRead<Step[]>(ofJob(route`application/${name}/pipeline`)).data ?? [];
  const runs = useRead<Run[]>(ofJob(route`application/${name}/runs`), { everyMs: 2000 }).data ?? [];
  const volumes = useRead<VolumeStatus[]>(withParams("volumes", { application: name }), { everyMs: 2000 }).data ?? [];
  return (
    <Tabs views={{
      Containers: <Containers of={{ application: name }} />,
      Logs: <MergedLogs key={show} name={name} show={show} />,
      Graphs: <Graphs app={app} />,
      Pipeline: (steps.length > 1 || steps[0]?.After) && <Pipeline steps={steps} current={name} />,
      Runs: runs.length > 0 && <Runs runs={runs} />,
      Volumes: volumes.length > 0 && <VolumeList volumes={volumes} />,
      Events: <Events app={app} />,
      Revisions: kind === "fleet" && <Revisions app={app} />,
      Results: kind === "job" && <Results app={app} />,
      Settings: <Settings app={app} />,
    }} />
  );
}

export function ApplicationPage({ name }: { name: string }) {
  const live = useWatch<Application>(route`application/${name}`);
  const app = live.data;
  const about = app && <>{app.Kind} in queue <a href={link("queues", "", { q: app.Queue })}>{app.Queue}</a>, created <Age of={app.CreatedAt} /> ago</>;
  return (
    <>
      <Head title={name} parent={parent} beside={app && <Badge>{app.State}</Badge>} about={about}>
        {app && <Actions app={app} />}
      </Head>
      <Loaded live={live} missing={<Empty title="There is no such fleet or job">It may have been deleted. If it is applied, it appears here.</Empty>}>
        {(app) => (
          <>
            <Progress app={app} />
            <Views app={app} />
          </>
        )}
      </Loaded>
    </>
  );
}
