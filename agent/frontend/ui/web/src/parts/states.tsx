import type { ComponentChildren } from "preact";
import { ApiError } from "../api/http";
import { isOutage, type Live } from "../api/live";
import { signOut } from "../api/session";
import { Prose } from "./prose";

export const Empty = ({ title, children }: { title: string; children?: ComponentChildren }) => (
  <div class="empty">
    <h3>{title}</h3>
    {children && <p>{children}</p>}
  </div>
);

export const Problem = ({ children }: { children?: string }) => (children ? <p class="callout bad" role="alert"><Prose of={children} /></p> : null);

function Failure({ error }: { error: ApiError }) {
  if (error.code !== "denied") {
    return <Empty title={isOutage(error) ? "Waiting for the cluster" : "This could not be read"}><Prose of={error.message} /></Empty>;
  }
  return (
    <div class="empty">
      <h3>You may not see this</h3>
      <p><Prose of={error.message} /></p>
      <button onClick={() => signOut()}>Sign in with another token</button>
    </div>
  );
}

interface Props<T> {
  live: Live<T>;
  /** What to show if there is no such thing. */
  missing?: ComponentChildren;
  children: (data: T) => ComponentChildren;
}

/** Shows data once it has come, and until then why it has not. */
export function Loaded<T>({ live: { data, error }, missing, children }: Props<T>) {
  if (data === null) return <>{missing ?? <Empty title="There is no such thing" />}</>;
  if (data !== undefined) return <>{children(data)}</>;
  return error ? <Failure error={error} /> : <div class="loading" role="status">Loading…</div>;
}

/** Stands for a list that the servers would leave empty, whatever it held. */
export const Refused = ({ why }: { why: string }) => <Failure error={new ApiError("denied", why)} />;
