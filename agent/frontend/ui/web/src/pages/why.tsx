import { useLogs } from "../api/logs";
import type { Application } from "../api/types";
import { count, moment } from "../lib/format";
import { Facts } from "../parts/layout";
import { Line } from "../parts/logs";
import { Prose } from "../parts/prose";

const quotedLines = 10;

function LastOutput({ container }: { container: string }) {
  const { lines, troubles } = useLogs([container]);
  if (troubles.length > 0) return <p class="quiet">Its output cannot be read: {troubles}</p>;
  return lines?.length ? <div class="log">{lines.slice(-quotedLines).map((line) => <Line key={line.serial} line={line} />)}</div> : null;
}

/** What `muster why` says: what an application waits for, and how it last failed. */
export function Why({ app }: { app: Application }) {
  const back = app.RolledBack;
  const reasons = {
    "Why it waits": app.Waiting && <Prose of={app.Waiting} />,
    "Held back": app.HeldBack,
    "Not ready": app.Unready && <Prose of={app.Unready} />,
    Scaling: app.ScalingHeld && <Prose of={app.ScalingHeld} />,
    Starting: app.Starting,
    Sidecar: app.Sidecar,
    Volumes: app.Moving && <Prose of={app.Moving} />,
    Templates: app.Templates,
    Secrets: app.OlderSecrets && `${count(app.OlderSecrets, "container")} started with an earlier value of a secret`,
    "Rolled back": back && `revision ${back.Revision} was rolled back to ${back.To}: ${back.Why}`,
    "Next run": app.NextRun && moment(app.NextRun),
    "Its master says": app.Outside?.Diagnostics,
    "Last failure": app.LastFailure && <>{app.LastFailure}{app.LastFailed && <LastOutput key={app.LastFailed} container={app.LastFailed} />}</>,
  };
  return (
    <section class="why" aria-label="Why">
      {Object.values(reasons).some(Boolean) ? <Facts of={reasons} /> : <p class="quiet">Nothing waits for room, and nothing has failed.</p>}
    </section>
  );
}
