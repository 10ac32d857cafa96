import { useStore } from "../lib/store";
import { withParams } from "./http";
import { useRead } from "./live";
import { session } from "./session";
import type { Refusals } from "./types";

export interface Rights {
  /** Why the token would be refused each action. */
  refusals: Refusals;
  /** False until the servers have been asked. If they cannot say, they judge the action itself. */
  known: boolean;
}

/** Asks the servers what the token may not do with some things. */
export function useRights(about: { application?: string; key?: string; folder?: string } = {}): Rights {
  const open = useStore(session).kind === "open";
  const { data, error, behind } = useRead<Refusals>(open ? undefined : withParams("summary/refusals", about), { everyMs: 5000 });
  return { refusals: (!behind && data) || {}, known: open || !behind || error !== undefined };
}

/** The attributes of a control for an action. */
export const gate = ({ refusals, known }: Rights, action: keyof Refusals) => ({ disabled: !known || action in refusals, title: refusals[action] });
