// A browser opens six connections to a host, for all its tabs together. So a page holds just
// one blocking query, with useWatch, and a hidden tab holds none. All else that the page shows
// is read again, with useRead, each time that query returns.
import { useState } from "preact/hooks";
import { Store } from "../lib/store";
import { sleep, useTask, visible } from "../lib/task";
import { asApiError, request, withParams, type ApiError, type Reply } from "./http";
import { checkSession } from "./session";

/** How long a query blocks, and so how old anything can be that it does not cover. */
const wait = "5s";
/** The pause after each change. However busy the cluster, a page reads no more often. */
const restMs = 700;
const retryMs = 2000;

export interface Live<T> {
  /** Undefined until the first answer, and null if there is no such thing. It outlasts a lost connection. */
  data?: T | null;
  error?: ApiError;
  /** Set while the data is still that of an earlier path. */
  behind?: boolean;
}

export const connection = new Store<"live" | "leaderless" | "unreachable">("live");

/** Counts the returns of the page's blocking query. */
const pulse = new Store(0);

/** Without a leader, any server's last word is better than none. */
const staleIfLeaderless = () => (connection.value === "leaderless" ? 1 : undefined);

export const isOutage = (error: ApiError) => error.code === "unreachable" || error.code === "unavailable";

/** Returns the state, and what a loop needs to change it. The same answer again changes nothing. */
function useAnswers<T>(path: string | undefined, parse: (text: string) => T) {
  const [state, setState] = useState<Live<T> & { text?: string; path?: string }>({});
  const accept = ({ status, text }: Pick<Reply, "status" | "text">) => {
    const data = status === 404 ? null : parse(text);
    setState((old) => (old.text === text && old.path === path && !old.error ? old : { text, path, data }));
  };
  const fail = (error: ApiError) => {
    if (error.code === "not-found") accept({ status: 404, text: "" });
    else setState((old) => (isOutage(error) || error.code === "overloaded" ? { ...old, error } : { path, error }));
  };
  const live: Live<T> = { data: state.data, error: state.error, behind: state.path !== path };
  return { live, accept, fail };
}

/** Follows a path with a blocking query. Each page calls it exactly once. */
export function useWatch<T>(path: string): Live<T> {
  const { live, accept, fail } = useAnswers<T>(path, JSON.parse);
  useTask(async (signal) => {
    for (let index: string | undefined; await isWanted(signal); pulse.set(pulse.value + 1)) {
      await sleep(index ? restMs : 0);
      try {
        const reply = await whileVisible(signal, withParams(path, { index, wait: index && wait, stale: staleIfLeaderless() }));
        if (!reply) continue;
        index = reply.headers.get("X-Consul-Index") ?? "1";
        connection.set(reply.headers.get("X-Consul-KnownLeader") === "false" ? "leaderless" : "live");
        accept(reply);
      } catch (thrown) {
        const error = asApiError(thrown);
        index = undefined; // the agent may come back with another history
        connection.set(error.code === "unreachable" ? "unreachable" : error.code === "unavailable" ? "leaderless" : "live");
        fail(error);
        if (error.code === "denied") await checkSession();
        await sleep(retryMs);
      }
    }
  }, [path]);
  return live;
}

interface ReadOptions<T> {
  parse?: (text: string) => T;
  /** The least time between two reads, for a path that is dear to answer. */
  everyMs?: number;
}

/** Reads a path now, and again whenever the page's watch returns. Until a new path has answered, the old data stays. */
export function useRead<T>(path: string | undefined, { parse = JSON.parse, everyMs = 0 }: ReadOptions<T> = {}): Live<T> {
  const { live, accept, fail } = useAnswers<T>(path, parse);
  useTask(async (signal) => {
    while (path && (await isWanted(signal))) {
      const seen = pulse.value;
      try {
        accept(await request("GET", withParams(path, { stale: staleIfLeaderless() }), { signal }));
      } catch (error) {
        if (!signal.aborted) fail(asApiError(error));
      }
      await sleep(everyMs);
      await pulse.until((now) => now !== seen, signal);
    }
  }, [path]);
  return path ? live : {};
}

/** Waits for the tab to be visible, and says whether the task should go on. */
export async function isWanted(signal: AbortSignal): Promise<boolean> {
  await visible.until(Boolean, signal);
  return !signal.aborted;
}

/** Gets a path, but gives up, with undefined, once the tab is hidden or the signal aborted. */
async function whileVisible(signal: AbortSignal, path: string): Promise<Reply | undefined> {
  if (!visible.value) return undefined;
  const hidden = new AbortController();
  const unfollow = visible.follow(() => hidden.abort());
  const either = AbortSignal.any([signal, hidden.signal]);
  try {
    return await request("GET", path, { signal: either });
  } catch (error) {
    if (either.aborted) return undefined;
    throw error;
  } finally {
    unfollow();
  }
}
