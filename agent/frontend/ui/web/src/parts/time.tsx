import { moment, span } from "../lib/format";
import { Store, useStore } from "../lib/store";

const now = new Store(Date.now());
setInterval(() => now.set(Date.now()), 1000);

/** How long ago a time was. */
export function Age({ of }: { of: string }) {
  return <time dateTime={of} title={moment(of)}>{span(useStore(now) - Date.parse(of))}</time>;
}
