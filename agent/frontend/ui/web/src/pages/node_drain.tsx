import { useState } from "preact/hooks";
import { call, route, withParams } from "../api/http";
import { useRead } from "../api/live";
import type { DrainStatus, Node } from "../api/types";
import { count, moment, number } from "../lib/format";
import { link } from "../lib/router";
import { Confirm } from "../parts/dialog";
import { ConfirmWithHeld } from "../parts/held";
import { Card } from "../parts/layout";
import { Prose } from "../parts/prose";
import { Loaded } from "../parts/states";
import { Age } from "../parts/time";

const mostListed = 8;

const drainPath = (node: string) => route`worker/${node}/drain`;

function Drain({ node, onClose }: { node: Node; onClose: () => void }) {
  const [text, setText] = useState("");
  const deadline = text.trim();
  const act = async () => {
    await call("PUT", withParams(drainPath(node.Name), { deadline }));
    return `Draining ${node.Name}`;
  };
  return (
    <ConfirmWithHeld title={`Drain ${node.Name}`} verb="Drain" danger of={{ node: node.Name }} act={act} onClose={onClose}
      fate={deadline ? `Any that is left after ${deadline} is ended, whoever is using it.` : undefined}>
      <p>The node takes no new work, and is emptied of its {count(node.Containers, "container")}.</p>
      <label class="field">
        Deadline
        <input type="text" placeholder="none" value={text} onInput={(event) => setText(event.currentTarget.value)} />
        <small>Such as 30m or 2h. After it, all that is left is stopped, held or not.</small>
      </label>
    </ConfirmWithHeld>
  );
}

export function DrainButtons({ node }: { node: Node }) {
  const [open, setOpen] = useState<"drain" | "end">();
  const close = () => setOpen(undefined);
  const end = async () => {
    await call("DELETE", drainPath(node.Name));
    return `${node.Name} takes work again`;
  };
  return (
    <>
      <button onClick={() => setOpen("drain")}>{node.Room?.Drain ? "Change the deadline" : "Drain"}</button>
      {node.Room?.Drain && <button onClick={() => setOpen("end")}>End the drain</button>}
      {open === "drain" && <Drain node={node} onClose={close} />}
      {open === "end" && (
        <Confirm title={`End the drain of ${node.Name}`} verb="End the drain" act={end} onClose={close}>
          <p>The node takes work again. Containers that are already draining still go.</p>
        </Confirm>
      )}
    </>
  );
}

/** Says what a drain still waits for. */
export const DrainProgress = ({ node, Since, Deadline }: { node: string; Since: string; Deadline: string | null }) => (
  <Card title="Drain" aside={<span>Began <Age of={Since} /> ago; {Deadline ? `deadline ${moment(Deadline)}` : "no deadline"}</span>}>
    <Loaded live={useRead<DrainStatus>(drainPath(node))}>
      {({ Left }) => (
        <div class="concerns">
          {Left.slice(0, mostListed).map(({ Container, Why }) => (
            <a key={Container} href={link("containers", Container)}><code class="name">{Container}</code><span class="clamp">waiting for <Prose of={Why} /></span></a>
          ))}
          {Left.length > mostListed && <p class="quiet">and {number(Left.length - mostListed)} more</p>}
          {Left.length === 0 && <p><span class="status good">The node is empty.</span></p>}
        </div>
      )}
    </Loaded>
  </Card>
);
