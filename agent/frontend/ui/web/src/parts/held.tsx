import { withParams } from "../api/http";
import { useRead } from "../api/live";
import type { Container, Page } from "../api/types";
import { count, number } from "../lib/format";
import { Confirm, type ConfirmProps } from "./dialog";
import { Problem } from "./states";
import { Age } from "./time";

const mostNamed = 100;

interface Props extends ConfirmProps {
  of: { application: string } | { node: string };
  /** What the action does to held containers, if it does not spare them. */
  fate?: string;
}

/** A confirmation that names the held containers, and cannot be given until it has looked for them. */
export function ConfirmWithHeld({ of, fate, children, ...confirm }: Props) {
  const { data, error } = useRead<Page<Container>>(withParams("summary/containers", { ...of, show: "held", limit: mostNamed }));
  return (
    <Confirm {...confirm} incomplete={confirm.incomplete || (!data && !error)}>
      {children}
      {error && <Problem>{`Held containers cannot be listed: ${error.message}`}</Problem>}
      {data?.Total ? <Held page={data} fate={fate} /> : !error && <p class="callout">{data ? "No container is held." : "Looking for held containers…"}</p>}
    </Confirm>
  );
}

const Held = ({ page: { Items, Total }, fate }: { page: Page<Container>; fate?: string }) => (
  <div class={`callout ${fate ? "bad" : "held"}`}>
    <p>
      <b>{count(Total, "container")} {Total === 1 ? "is" : "are"} held.</b> {fate ?? "A held container keeps running until it is let go."}
    </p>
    <ul>
      {Items.map((c) => (
        <li key={c.ID}>
          <code>{c.ID}</code> on {c.Node}{c.HeldSince && <>, for <Age of={c.HeldSince} /></>}, waiting for {c.HeldUntil}
        </li>
      ))}
      {Total > Items.length && <li>and {number(Total - Items.length)} more</li>}
    </ul>
  </div>
);
