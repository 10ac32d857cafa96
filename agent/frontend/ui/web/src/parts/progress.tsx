import type { Application } from "../api/types";
import { number, percent } from "../lib/format";
import { Bar, type Segment } from "./bar";

export function segmentsOf(app: Application): Segment[] {
  if (app.Kind !== "fleet") {
    return [
      { label: "succeeded", size: app.Succeeded, tone: "good" },
      { label: "running", size: app.Running, tone: "busy" },
      { label: "failed", size: app.Failed, tone: "bad" },
    ];
  }
  return [
    { label: "ready", size: app.Ready, tone: "good" },
    { label: "not ready", size: app.Live - app.Ready - app.Outdated - app.Draining, tone: "busy" },
    { label: "outdated", size: app.Outdated, tone: "idle" },
    { label: "draining", size: app.Draining, tone: "warn" },
  ];
}

export const ProgressBar = ({ app }: { app: Application }) => <Bar segments={segmentsOf(app)} whole={app.Count} />;

export function describeProgress(app: Application): string {
  if (app.Outside) return `${percent(app.Outside.Progress)} done`;
  const [done, word] = app.Kind === "fleet" ? [app.Ready, "ready"] : [app.Succeeded, "succeeded"];
  return `${number(done)} of ${number(app.Count)} ${word}`;
}
