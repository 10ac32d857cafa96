import type { ComponentChildren } from "preact";
import { useRights } from "../api/refusals";
import { Loaded, Refused } from "./states";

/** Wraps the words for an empty list. The servers also send one to a token that may see nothing, which is then what is said. */
export function IfVisible({ list, children }: { list: "ListNodes" | "ListServices"; children: ComponentChildren }) {
  const { refusals, known } = useRights();
  const why = refusals[list];
  return <Loaded live={{ data: known || undefined }}>{() => (why ? <Refused why={why} /> : children)}</Loaded>;
}
