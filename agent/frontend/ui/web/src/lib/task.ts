import { useEffect } from "preact/hooks";
import { Store } from "./store";

/** Runs a task until the component goes, or one of the inputs changes. */
export function useTask(task: (signal: AbortSignal) => Promise<void>, inputs: unknown[]) {
  useEffect(() => {
    const controller = new AbortController();
    void task(controller.signal);
    return () => controller.abort();
  }, inputs);
}

export const sleep = (ms: number) => new Promise<void>((resolve) => setTimeout(resolve, ms));

/** Whether anybody can see this tab. A hidden one makes no requests. */
export const visible = new Store(!document.hidden);
document.addEventListener("visibilitychange", () => visible.set(!document.hidden));
