import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { keptLines, useLogs, type LogLine } from "../api/logs";
import { moment, number, timeOfDay } from "../lib/format";
import { adjust, link, usePlace } from "../lib/router";
import { holds } from "./list";
import { Problem } from "./states";

export const Line = ({ line, named }: { line: LogLine; named?: boolean }) => (
  <div class={line.stream}>
    {line.at && <time title={moment(line.at)}>{timeOfDay(line.at)}</time>}
    {named && <a href={link("containers", line.container)} title={line.container} tabIndex={-1}>{line.container}</a>}
    <span>{line.text}</span>
  </div>
);

interface Props {
  containers: string[];
  /** An init, sidecar or cleanup task, whose output is shown in place of the program's. */
  task?: string;
  /** Whether each line names its container. */
  named?: boolean;
  about?: string;
  /** More controls. */
  children?: ComponentChildren;
}

/** Live output. It follows the end unless the reader has scrolled away from it. */
export function LogView({ containers, task, named, about, children }: Props) {
  const { lines, troubles } = useLogs(containers, task);
  const search = usePlace().params.get("q") ?? "";
  const [following, setFollowing] = useState(true);
  const pane = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => {
    if (following) pane.current?.scrollTo(0, pane.current.scrollHeight);
  }, [lines, following, search]);
  const shown = lines?.filter(({ text }) => holds(text, search)) ?? [];
  return (
    <>
      <div class="toolbar">
        <input type="search" placeholder="Filter lines" aria-label="Filter lines" value={search} onInput={(event) => adjust({ q: event.currentTarget.value })} />
        {children}
        <span class="quiet">{about} {lines && lines.length >= keptLines && `The last ${number(keptLines)} lines are shown.`}</span>
        <label class="end">
          <input type="checkbox" checked={following} onChange={(event) => setFollowing(event.currentTarget.checked)} /> Follow
        </label>
      </div>
      {troubles.map((trouble) => <Problem>{trouble}</Problem>)}
      <div class="log tall" role="log" aria-live="off" tabIndex={0} ref={pane}
        onScroll={({ currentTarget: p }) => setFollowing(p.scrollHeight - p.scrollTop - p.clientHeight < 24)}>
        {shown.map((line) => <Line key={line.serial} line={line} named={named} />)}
        {shown.length === 0 && <div class="note">{!lines ? "Reading…" : search ? "No line matches." : "No output yet."}</div>}
      </div>
    </>
  );
}
