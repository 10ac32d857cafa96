import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { asApiError } from "../api/http";
import { Problem } from "./states";
import { announce } from "./toast";

interface DialogProps {
  label: string;
  kind?: "search";
  onClose: () => void;
  children: ComponentChildren;
}

/** A modal panel. Escape, or a press outside it, closes it. */
export function Dialog({ label, kind, onClose, children }: DialogProps) {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    return () => element?.close(); // which gives the focus back
  }, []);
  return (
    <dialog ref={dialog} class={kind} aria-label={label} onClose={onClose} onMouseDown={(event) => event.target === dialog.current && onClose()}>
      {children}
    </dialog>
  );
}

/** Runs a form's action once at a time, and keeps its failure. */
export function useSubmit(act: () => Promise<void>) {
  const [state, setState] = useState({ busy: false, problem: "" });
  const submit = async (event: Event) => {
    event.preventDefault();
    if (state.busy) return;
    setState({ busy: true, problem: "" });
    setState({ busy: false, problem: await act().then(() => "", (error) => asApiError(error).message) });
  };
  /** A failure is about the input that was sent, so the next edit clears it. */
  const clear = () => setState((old) => (old.problem ? { ...old, problem: "" } : old));
  return { ...state, submit, clear };
}

export interface ConfirmProps {
  title: string;
  verb: string;
  danger?: boolean;
  /** Set while the dialog cannot yet say all that it should, or has nothing that it could do. */
  incomplete?: boolean;
  /** Does the thing, and returns a sentence that says so. */
  act: () => Promise<string>;
  onClose: () => void;
  /** What Cancel does, if that is more than closing. */
  onCancel?: () => void;
  children?: ComponentChildren;
}

/** Asks before it acts. If the cluster refuses, it stays open with the reason. */
export function Confirm({ title, verb, danger, incomplete, act, onClose, onCancel = onClose, children }: ConfirmProps) {
  const { busy, problem, submit, clear } = useSubmit(async () => {
    announce(await act());
    onClose();
  });
  return (
    <Dialog label={title} onClose={onClose}>
      <form onSubmit={submit} onInput={clear}>
        <h2>{title}</h2>
        {children}
        <Problem>{problem}</Problem>
        <footer>
          <button type="button" onClick={onCancel}>Cancel</button>
          <button class={danger ? "danger" : "primary"} disabled={busy || incomplete}>{verb}</button>
        </footer>
      </form>
    </Dialog>
  );
}
