import { useState } from "preact/hooks";
import { call, route, withParams } from "../api/http";
import { useRead } from "../api/live";
import { gate, useRights } from "../api/refusals";
import type { DrainStatus, Node, NodeDrain } from "../api/types";
import { count, duration, moment, number } from "../lib/format";
import { link } from "../lib/router";
import { Confirm } from "../parts/dialog";
import { ConfirmWithHeld } from "../parts/held";
import { Card } from "../parts/layout";
import { Prose } from "../parts/prose";
import { Loaded } from "../parts/states";
import { Age } from "../parts/time";

const mostListed = 8;

const drainPath = (node: string) => route`worker/${node}/drain`;

const timeUntil = (time: string) => duration(Date.parse(time) - Date.now());

/** Begins a drain, or changes its deadline. One that is set goes only if the user says so. */
function Drain({ node, onClose }: { node: Node; onClose: () => void }) {
  const [before] = useState(node.Room?.Drain);
  const present = before?.Deadline;
  const [left] = useState(present ? timeUntil(present) : "");
  const [text, setText] = useState(left);
  const [remove, setRemove] = useState(false);
  const deadline = remove ? "" : text.trim();
  const act = async () => {
    if (before && deadline === left) return present ? `The deadline stays at ${moment(present)}` : "The drain still has no deadline";
    const forJobs = node.Room?.Drain?.JobDeadline; // the call replaces both deadlines
    await call("PUT", withParams(drainPath(node.Name), { deadline, "job-deadline": forJobs && timeUntil(forJobs) }));
    return !before ? `Draining ${node.Name}` : deadline ? `The deadline is now ${deadline} away` : "The drain no longer has a deadline";
  };
  return (
    <ConfirmWithHeld title={`${before ? "Change the deadline of" : "Drain"} ${node.Name}`} verb={before ? "Save" : "Drain"} danger of={{ node: node.Name }}
      act={act} onClose={onClose} fate={deadline ? `Any that is left after ${deadline} is ended, whoever is using it.` : undefined}>
      <p>
        {!before ? `The node takes no new work, and is emptied of its ${count(node.Containers, "container")}.`
          : present ? `The present deadline is ${moment(present)}.` : "The drain has no deadline at present."}
      </p>
      <label class="field">
        Deadline, from now
        <input type="text" placeholder={present ? "" : "none"} required={Boolean(present)} pattern=".*\S.*" disabled={remove} value={text}
          onInput={(event) => setText(event.currentTarget.value)} />
        <small>Such as 30m or 2h. After it, all that is left is stopped, held or not.</small>
      </label>
      {present && <label><input type="checkbox" checked={remove} onChange={(event) => setRemove(event.currentTarget.checked)} /> Remove the deadline</label>}
    </ConfirmWithHeld>
  );
}

export function DrainButtons({ node }: { node: Node }) {
  const [open, setOpen] = useState<"drain" | "end">();
  const drain = gate(useRights(), "Drain");
  const close = () => setOpen(undefined);
  const end = async () => {
    await call("DELETE", drainPath(node.Name));
    return `${node.Name} takes work again`;
  };
  return (
    <>
      {drain.title && <span class="quiet" title={drain.title}>This token may not drain it</span>}
      <button {...drain} onClick={() => setOpen("drain")}>{node.Room?.Drain ? "Change the deadline" : "Drain"}</button>
      {node.Room?.Drain && <button {...drain} onClick={() => setOpen("end")}>End the drain</button>}
      {open === "drain" && <Drain node={node} onClose={close} />}
      {open === "end" && (
        <Confirm title={`End the drain of ${node.Name}`} verb="End the drain" act={end} onClose={close}>
          <p>The node takes work again. A held match that has not been replaced stays. Other containers that are already draining still go.</p>
        </Confirm>
      )}
    </>
  );
}

/** Says what a drain still waits for. */
export const DrainProgress = ({ node, Since, Deadline, JobDeadline }: NodeDrain & { node: string }) => (
  <Card title="Drain" aside={
    <span>Began <Age of={Since} /> ago; {Deadline ? `deadline ${moment(Deadline)}` : "no deadline"}{JobDeadline && `; jobs stop at ${moment(JobDeadline)}`}</span>
  }>
    <Loaded live={useRead<DrainStatus>(drainPath(node))}>
      {({ Left, Volumes = [] }) => (
        <div class="concerns">
          {Left.slice(0, mostListed).map(({ Container, Why }) => (
            <a key={Container} href={link("containers", Container)}><code class="name">{Container}</code><span class="clamp">waiting for <Prose of={Why} /></span></a>
          ))}
          {Left.length > mostListed && <p class="quiet">and {number(Left.length - mostListed)} more</p>}
          {Volumes.length > 0 && <p><a href={link("volumes", "", { q: node })}>{count(Volumes.length, "volume")}</a> must still leave the node.</p>}
          {Left.length + Volumes.length === 0 && <p><span class="status good">The node is empty.</span></p>}
        </div>
      )}
    </Loaded>
  </Card>
);
