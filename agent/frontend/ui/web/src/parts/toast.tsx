import { Store, useStore } from "../lib/store";

const shownMs = 4000;
const message = new Store("");
let timer: number | undefined;

/** Says for a moment that something was done. */
export function announce(text: string) {
  clearTimeout(timer);
  message.set(text);
  timer = setTimeout(() => message.set(""), shownMs);
}

export const Toast = () => <div class="toast" role="status">{useStore(message)}</div>;
