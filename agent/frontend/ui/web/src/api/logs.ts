// Logs are polled, one container after another, so that they hold none of the browser's six connections.
import { useRef, useState } from "preact/hooks";
import { bytes, fromBase64 } from "../lib/format";
import { sleep, useTask } from "../lib/task";
import { asApiError, call, route, withParams } from "./http";
import { isWanted } from "./live";
import type { LogChunk } from "./types";

export const keptLines = 2000;
const maxLineLength = 4096;
const pollMs = 700;
/** How many chunks of one container are read before the next has its turn. */
const chunksInTurn = 16;

export interface LogLine {
  serial: number;
  container: string;
  stream: "stdout" | "stderr" | "note";
  text: string;
  /** When the node got it, in milliseconds. A container from before format 2 has no times. */
  at?: number;
  /** What lines are ordered by: that time, or else when the page got it. */
  order: number;
}

const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]|\r/g;
let serial = 0;

/** Turns the pieces of one stream into lines. */
class Stream {
  offset = 0;
  private partial = "";
  /** Set while the line being read lacks its start. */
  private beheaded = false;
  private at?: number;
  private readonly decoder = new TextDecoder();

  constructor(private readonly container: string, private readonly name: "stdout" | "stderr") {}

  /** Passes over bytes: those that the page did not ask for, or that the node has dropped. */
  skip(size = 0, sought: boolean, at?: number): LogLine[] {
    if (size === 0) return [];
    [this.offset, this.partial, this.beheaded, this.at] = [this.offset + size, "", sought, at];
    return sought ? [] : [{ ...this.line(`${bytes(size)} of older ${this.name} were dropped`), stream: "note" }];
  }

  take(data: Uint8Array, at?: number): LogLine[] {
    [this.offset, this.at] = [this.offset + data.length, at];
    const texts = (this.partial + this.decoder.decode(data, { stream: true })).split("\n");
    this.partial = (texts.pop() ?? "").slice(0, maxLineLength + 1);
    if (this.beheaded && texts.shift() !== undefined) this.beheaded = false;
    return texts.slice(-keptLines).map((text) => this.line(text));
  }

  /** The line that is still being written, if any. */
  unfinished(): LogLine[] {
    return this.partial ? [this.line(this.partial)] : [];
  }

  private line(text: string): LogLine {
    const cut = text.length > maxLineLength ? `${text.slice(0, maxLineLength)}…` : text;
    return { serial: serial++, container: this.container, stream: this.name, text: cut.replace(terminalCodes, ""), at: this.at, order: this.at ?? Date.now() };
  }
}

class Reader {
  done = false;
  trouble = "";
  readonly stdout: Stream;
  readonly stderr: Stream;

  constructor(readonly container: string, private readonly task?: string) {
    this.stdout = new Stream(container, "stdout");
    this.stderr = new Stream(container, "stderr");
  }

  /** Reads what is new. The first read goes back only so many lines. */
  async read(firstLines: number, signal: AbortSignal): Promise<LogLine[]> {
    const tail = this.stdout.offset + this.stderr.offset === 0 ? firstLines : undefined;
    let lines: LogLine[] = [];
    try {
      for (let more = true, turn = 0; more && !this.done && turn < chunksInTurn; turn++) {
        const params = { stdout: this.stdout.offset, stderr: this.stderr.offset, task: this.task, tail: turn === 0 ? tail : undefined };
        const chunk = await call<LogChunk>("GET", withParams(route`container/${this.container}/logs`, params), { signal });
        lines = lines.concat(this.split(chunk)).slice(-(tail ?? keptLines));
        [more, this.done, this.trouble] = [chunk.More, chunk.Done, ""];
      }
    } catch (thrown) {
      const { code, message } = asApiError(thrown);
      [this.done, this.trouble] = [code === "denied", message];
    }
    return lines;
  }

  private split({ Stdout, Stderr, StdoutSkipped, StderrSkipped, Sought = false, Pieces }: LogChunk): LogLine[] {
    const rest = { stdout: fromBase64(Stdout), stderr: fromBase64(Stderr) };
    const first = Pieces?.[0] && Date.parse(Pieces[0].At);
    const notes = [...this.stdout.skip(StdoutSkipped, Sought, first), ...this.stderr.skip(StderrSkipped, Sought, first)];
    if (!Pieces) return notes.concat((["stdout", "stderr"] as const).flatMap((name) => (rest[name].length > 0 ? this[name].take(rest[name]) : [])));
    return notes.concat(Pieces.flatMap((piece) => {
      const name = piece.Stderr ? "stderr" : "stdout";
      const data = rest[name].subarray(0, piece.Bytes);
      rest[name] = rest[name].subarray(piece.Bytes);
      return this[name].take(data, Date.parse(piece.At));
    }));
  }
}

export interface Logs {
  /** Oldest first. Undefined until each container has been asked once. */
  lines?: LogLine[];
  troubles: string[];
}

const inOrder = (lines: LogLine[]) => lines.sort((a, b) => a.order - b.order || a.serial - b.serial);

/** Follows the output of some containers, or of one task in each. The list may change; what was read stays. */
export function useLogs(containers: string[], task?: string): Logs {
  const [logs, setLogs] = useState<Logs>({ troubles: [] });
  const wanted = useRef(containers);
  wanted.current = containers;
  useTask(async (signal) => {
    // Invariant: a container that has a line here has its reader too. It may leave the list and come back, and would be read twice.
    const readers = new Map<string, Reader>();
    let lines: LogLine[] = [];
    for (let shown = ""; await isWanted(signal); await sleep(pollMs)) {
      const active = wanted.current.map((id) => readers.get(id) ?? new Reader(id, task));
      for (const reader of active) {
        readers.set(reader.container, reader);
        lines = lines.concat(await reader.read(Math.floor(keptLines / active.length), signal));
      }
      const state = JSON.stringify(active.map((r) => [r.container, r.stdout.offset, r.stderr.offset, r.trouble]));
      if (state === shown || signal.aborted) continue;
      [shown, lines] = [state, inOrder(lines).slice(-keptLines)];
      const needed = new Set([...active, ...lines].map(({ container }) => container));
      for (const id of readers.keys()) if (!needed.has(id)) readers.delete(id);
      setLogs({
        lines: inOrder(lines.concat([...readers.values()].flatMap((r) => [...r.stdout.unfinished(), ...r.stderr.unfinished()]))),
        troubles: [...new Set(active.map((r) => r.trouble))].filter(Boolean),
      });
    }
  }, [task]);
  return logs;
}
