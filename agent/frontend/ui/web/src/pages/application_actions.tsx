import { useRef, useState } from "preact/hooks";
import { call, route, withParams } from "../api/http";
import { gate, useRights } from "../api/refusals";
import type { Application, Refusals, Revision } from "../api/types";
import { count, number } from "../lib/format";
import { ConfirmWithHeld } from "../parts/held";
import { Problem } from "../parts/states";
import { useRevisions, verdictOn } from "./application_history";

interface Props {
  app: Application;
  onClose: () => void;
}

async function steer(app: Application, order: string, revision?: string): Promise<string> {
  const { Message } = await call<{ Message: string }>("PUT", withParams(route`application/${app.Name}/${order}`, { revision, expect: app.Revision }));
  return `${app.Name}: ${Message}`;
}

function Scale({ app, onClose }: Props) {
  const [size, setSize] = useState(String(app.Count));
  const act = async () => {
    await call("PUT", route`application/${app.Name}/scale`, { body: JSON.stringify({ Count: Number(size) }) });
    return `Scaled ${app.Name} to ${number(Number(size))}`;
  };
  return (
    <ConfirmWithHeld title={`Scale ${app.Name}`} verb="Scale" of={{ application: app.Name }} act={act} onClose={onClose}>
      <label class="field">
        Containers
        <input type="number" min={0} required value={size} onFocus={(event) => event.currentTarget.select()} onInput={(event) => setSize(event.currentTarget.value)} />
        <small>{app.Stopped ? "It is stopped, and this starts it again." : `It is set to ${count(app.Count, "container")} now.`}</small>
      </label>
    </ConfirmWithHeld>
  );
}

/** The target is always sent by number, so that it is the one which was shown. */
function RollBack({ app, onClose }: Props) {
  const live = useRevisions(app);
  const first = useRef<Revision[]>(undefined);
  const earlier = (first.current ??= live.data?.filter((r) => r.Number < app.Revision));
  const [chosen, choose] = useState<string>();
  const revision = chosen ?? String(earlier?.find((r) => r.RollbackTarget)?.Number ?? "");
  return (
    <ConfirmWithHeld title={`Roll back ${app.Name}`} verb="Roll back" of={{ application: app.Name }} incomplete={!revision}
      act={() => steer(app, "rollback", revision)} onClose={onClose}>
      <label class="field">
        Go back to
        <select value={revision} onChange={(event) => choose(event.currentTarget.value)}>
          {!revision && <option value="">{earlier ? "choose one: none is known to work" : "…"}</option>}
          {earlier?.map((r) => <option key={r.Number} value={r.Number}>revision {r.Number}: {r.Cause}{verdictOn(r) && ` (${verdictOn(r)})`}</option>)}
        </select>
        {revision && <small>Revision {revision} is rolled out again, in place of revision {app.Revision}.</small>}
      </label>
      <Problem>{earlier ? undefined : live.error?.message}</Problem>
    </ConfirmWithHeld>
  );
}

function explainStop(app: Application, force: boolean): string {
  const spared = force ? 0 : app.Held;
  const ending = spared > 0 ? `This ends ${number(app.Live - spared)} of its ${count(app.Live, "container")} now, and the rest once they are let go.`
    : app.Live > 0 ? `This ends its ${count(app.Live, "container")}.` : "It has no containers to end.";
  return sentences(
    ending,
    app.Run?.Name === app.Name && "The other jobs of this run stop too.",
    app.Schedule && "Its schedule is switched off until it is restarted or applied again.",
    app.Parameterized && !app.Run && "It takes no more submissions, but runs that have begun go on.",
    "Its definition is kept.",
  );
}

function explainRestart(app: Application): string {
  if (app.Kind === "fleet") return app.Stopped ? "It is stopped, and this starts it again." : "Each container is replaced, as in a rollout.";
  return sentences(
    "The job runs again now, from its first index.",
    app.Live > 0 && `That ends its ${count(app.Live, "container")}.`,
    app.Schedule && (app.Stopped ? "Its schedule is switched on again." : "Its schedule stays on."),
    (app.Schedule || app.Parameterized || app.Run) && "Any jobs that follow it in its pipeline run again too.",
  );
}

const sentences = (...parts: (string | false | undefined)[]) => parts.filter(Boolean).join(" ");

function Stop({ app, onClose }: Props) {
  const [force, setForce] = useState(false);
  const act = async () => {
    await call("PUT", withParams(route`application/${app.Name}/stop`, { force: Number(force) }));
    return `Stopping ${app.Name}`;
  };
  return (
    <ConfirmWithHeld title={`Stop ${app.Name}`} verb={force ? "Stop by force" : "Stop"} danger of={{ application: app.Name }} act={act} onClose={onClose}
      fate={force ? "Force ends them too, whoever is using them." : undefined}>
      <p>{explainStop(app, force)}</p>
      <label><input type="checkbox" checked={force} onChange={(event) => setForce(event.currentTarget.checked)} /> Force: end held containers too</label>
    </ConfirmWithHeld>
  );
}

/** Makes the dialog for an order that takes no argument. */
const order = (verb: string, explain: (app: Application) => string) => ({ app, onClose }: Props) => (
  <ConfirmWithHeld title={`${verb} ${app.Name}`} verb={verb} of={{ application: app.Name }} act={() => steer(app, verb.toLowerCase())} onClose={onClose}>
    <p>{explain(app)}</p>
  </ConfirmWithHeld>
);

const dialogs = {
  Promote: order("Promote", (app) => `Revision ${app.Revision} goes on to replace ${count(app.Outdated, "outdated container")}.`),
  Pause: order("Pause", (app) => `The rollout of revision ${app.Revision} replaces nothing more until it is resumed.`),
  Resume: order("Resume", (app) => `The rollout of revision ${app.Revision} goes on.`),
  Scale,
  Restart: order("Restart", explainRestart),
  "Roll back": RollBack,
  Stop,
};

type Action = keyof typeof dialogs;

const rightFor: Record<Action, keyof Refusals> = {
  Promote: "Steer", Pause: "Steer", Resume: "Steer", Scale: "Scale", Restart: "Restart", "Roll back": "Steer", Stop: "Stop",
};

/** Leaves out the buttons that would have nothing to act on. The servers judge the rest. */
function offered(app: Application): Action[] {
  const fleet = app.Kind === "fleet";
  const offers: Record<Action, boolean | undefined> = {
    Promote: app.Rollout?.AwaitsPromotion,
    Pause: app.Rollout && !app.Rollout.Paused,
    Resume: app.Rollout?.Paused,
    Scale: fleet && !app.Buffer && !app.Autoscale && !app.EveryNode,
    Restart: !app.Outside,
    "Roll back": fleet && app.Revision > 1,
    Stop: !app.Stopped || app.Live > 0,
  };
  return (Object.keys(offers) as Action[]).filter((action) => offers[action]);
}

export function Actions({ app }: { app: Application }) {
  // A dialog keeps the revision at which it was opened, so that it acts on no other.
  const [open, setOpen] = useState<{ action: Action; revision: number }>();
  const Open = open && dialogs[open.action];
  const rights = useRights({ application: app.Name });
  return (
    <>
      {rights.refusals.Stop && <span class="quiet" title={rights.refusals.Stop}>This token may not change it</span>}
      {offered(app).map((action) => (
        <button key={action} class={action === "Promote" ? "primary" : ""} {...gate(rights, rightFor[action])}
          onClick={() => setOpen({ action, revision: app.Revision })}>{action}</button>
      ))}
      {Open && <Open key="dialog" app={{ ...app, Revision: open.revision }} onClose={() => setOpen(undefined)} />}
    </>
  );
}
