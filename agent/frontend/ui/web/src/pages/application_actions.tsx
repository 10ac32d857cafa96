import { useState } from "preact/hooks";
import { call, route, withParams } from "../api/http";
import type { Application } from "../api/types";
import { count, number } from "../lib/format";
import { ConfirmWithHeld } from "../parts/held";
import { useRevisions } from "./application_history";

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

function RollBack({ app, onClose }: Props) {
  const [revision, setRevision] = useState("");
  const earlier = useRevisions(app).data?.filter((r) => r.Number !== app.Revision);
  return (
    <ConfirmWithHeld title={`Roll back ${app.Name}`} verb="Roll back" of={{ application: app.Name }} act={() => steer(app, "rollback", revision)} onClose={onClose}>
      <label class="field">
        Go back to
        <select value={revision} onChange={(event) => setRevision(event.currentTarget.value)}>
          <option value="">the last revision that worked</option>
          {earlier?.map((r) => <option value={r.Number}>revision {r.Number}: {r.Cause}{r.Failed && " (failed)"}</option>)}
        </select>
        <small>It is rolled out as a new revision, in place of revision {app.Revision}.</small>
      </label>
    </ConfirmWithHeld>
  );
}

function Stop({ app, onClose }: Props) {
  const [force, setForce] = useState(false);
  const act = async () => {
    await call("PUT", withParams(route`application/${app.Name}/stop`, { force: Number(force) }));
    return `Stopping ${app.Name}`;
  };
  return (
    <ConfirmWithHeld title={`Stop ${app.Name}`} verb={force ? "Stop by force" : "Stop"} danger of={{ application: app.Name }} act={act} onClose={onClose}
      fate={force ? "Force ends them too, whoever is using them." : undefined}>
      <p>This ends its {count(app.Live, "container")}, and keeps its definition.</p>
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
  Restart: order("Restart", (app) => (app.Kind === "fleet" ? "Each container is replaced, as in a rollout." : "The job runs again, from its first index.")),
  "Roll back": RollBack,
  Stop,
};

type Action = keyof typeof dialogs;

/** Leaves out the buttons that would have nothing to act on. The servers judge the rest. */
function offered(app: Application): Action[] {
  const fleet = app.Kind === "fleet";
  const offers: Record<Action, boolean | undefined> = {
    Promote: app.Rollout?.AwaitsPromotion,
    Pause: app.Rollout && !app.Rollout.Paused,
    Resume: app.Rollout?.Paused,
    Scale: fleet && !app.Buffer && !app.EveryNode,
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
  return (
    <>
      {offered(app).map((action) => (
        <button key={action} class={action === "Promote" ? "primary" : ""} onClick={() => setOpen({ action, revision: app.Revision })}>{action}</button>
      ))}
      {Open && <Open key="dialog" app={{ ...app, Revision: open.revision }} onClose={() => setOpen(undefined)} />}
    </>
  );
}
