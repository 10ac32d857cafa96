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
}

const terminalCodes = /\x1b\[[0-?]*[ -/]*[@-~]|\r/g;
let serial = 0;

/** Turns the chunks of one stream into lines. */
class Stream {
  offset = 0;
  private partial = "";
  private readonly decoder = new TextDecoder();

  constructor(private readonly container: string, private readonly name: "stdout" | "stderr") {}

  take(base64: string | null, skipped = 0): LogLine[] {
    const data = fromBase64(base64);
    this.offset += skipped + data.length;
    const texts = (this.partial + this.decoder.decode(data, { stream: true })).split("\n");
    this.partial = (texts.pop() ?? "").slice(0, maxLineLength + 1);
    const lines = texts.slice(-keptLines).map((text) => this.line(text));
    return skipped > 0 ? [{ ...this.line(`${bytes(skipped)} of older ${this.name} were dropped`), stream: "note" }, ...lines] : lines;
  }

  /** The line that is still being written, if any. */
  unfinished(): LogLine[] {
    return this.partial ? [this.line(this.partial)] : [];
  }

  private line(text: string): LogLine {
    const cut = text.length > maxLineLength ? `${text.slice(0, maxLineLength)}…` : text;
    return { serial: serial++, container: this.container, stream: this.name, text: cut.replace(terminalCodes, "") };
  }
}

class Reader {
  done = false;
  trouble = "";
  readonly stdout: Stream;
  readonly stderr: Stream;

  constructor(readonly container: string) {
    this.stdout = new Stream(container, "stdout");
    this.stderr = new Stream(container, "stderr");
  }

  get fresh() {
    return this.stdout.offset + this.stderr.offset === 0;
  }

  async read(signal: AbortSignal): Promise<LogLine[]> {
    let lines: LogLine[] = [];
    try {
      for (let more = true, turn = 0; more && !this.done && turn < chunksInTurn; turn++) {
        const path = withParams(route`container/${this.container}/logs`, { stdout: this.stdout.offset, stderr: this.stderr.offset });
        const chunk = await call<LogChunk>("GET", path, { signal });
        lines = lines.concat(this.stdout.take(chunk.Stdout, chunk.StdoutSkipped), this.stderr.take(chunk.Stderr, chunk.StderrSkipped)).slice(-keptLines);
        [more, this.done, this.trouble] = [chunk.More, chunk.Done, ""];
      }
    } catch (thrown) {
      const { code, message } = asApiError(thrown);
      [this.done, this.trouble] = [code === "denied", message];
    }
    return lines;
  }
}

export interface Logs {
  /** Undefined until each container has been asked once. */
  lines?: LogLine[];
  troubles: string[];
}

/** Follows the output of some containers. The list may change; what was read stays. */
export function useLogs(containers: string[]): Logs {
  const [logs, setLogs] = useState<Logs>({ troubles: [] });
  const wanted = useRef(containers);
  wanted.current = containers;
  useTask(async (signal) => {
    let readers: Reader[] = [];
    let lines: LogLine[] = [];
    for (let shown = ""; await isWanted(signal); await sleep(pollMs)) {
      readers = wanted.current.map((id) => readers.find((reader) => reader.container === id) ?? new Reader(id));
      for (const reader of readers) {
        const room = reader.fresh ? Math.floor(keptLines / readers.length) : keptLines; // so that one's past does not push out the others'
        lines = lines.concat((await reader.read(signal)).slice(-room)).slice(-keptLines);
      }
      const state = JSON.stringify(readers.map((r) => [r.container, r.stdout.offset, r.stderr.offset, r.trouble]));
      if (state === shown) continue;
      shown = state;
      setLogs({
        lines: lines.concat(readers.flatMap((r) => [...r.stdout.unfinished(), ...r.stderr.unfinished()])),
        troubles: [...new Set(readers.map((r) => r.trouble))].filter(Boolean),
      });
    }
  }, []);
  return logs;
}
