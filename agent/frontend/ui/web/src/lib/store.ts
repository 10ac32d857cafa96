import { useLayoutEffect, useState } from "preact/hooks";

/** A value that lives outside any component, and tells those who follow it of each change. */
export class Store<T> {
  private readonly followers = new Set<() => void>();

  constructor(public value: T) {}

  set(value: T) {
    if (value === this.value) return;
    this.value = value;
    for (const follower of [...this.followers]) follower();
  }

  follow(follower: () => void): () => void {
    this.followers.add(follower);
    return () => void this.followers.delete(follower);
  }

  /** Resolves once the value passes the test, or the signal is aborted. */
  until(holds: (value: T) => boolean, signal: AbortSignal): Promise<void> {
    return new Promise((resolve) => {
      const check = () => {
        if (!signal.aborted && !holds(this.value)) return;
        unfollow();
        signal.removeEventListener("abort", check);
        resolve();
      };
      const unfollow = this.follow(check);
      signal.addEventListener("abort", check);
      check();
    });
  }
}

export function useStore<T>(store: Store<T>): T {
  const [, setSeen] = useState(store.value);
  useLayoutEffect(() => {
    setSeen(store.value);
    return store.follow(() => setSeen(store.value));
  }, [store]);
  return store.value;
}
