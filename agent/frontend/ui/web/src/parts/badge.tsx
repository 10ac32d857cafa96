export type Tone = "good" | "busy" | "warn" | "bad" | "held" | "idle";

const wordsByTone: Record<Tone, string[]> = {
  good: ["ready", "passing", "succeeded", "healthy", "true", "ok", "active", "allow", "allowed"],
  busy: ["running", "starting", "establishing", "canary", "notice"],
  warn: ["pending", "warning", "paused", "draining", "stopping", "preempted", "unknown", "unhealthy"],
  bad: ["critical", "failed", "failing", "lost", "silent", "terminated", "deny", "denied"],
  held: ["held", "claimed"],
  idle: [],
};

/** Picks the colour for one of the API's words. */
export const toneOf = (word: string) => (Object.keys(wordsByTone) as Tone[]).find((tone) => wordsByTone[tone].includes(word)) ?? "idle";

export const Status = ({ of }: { of: string }) => <span class={`status ${toneOf(of)}`}>{of}</span>;

export const Badge = ({ children, tone = toneOf(children) }: { children: string; tone?: Tone }) => <span class={`badge ${tone}`}>{children}</span>;

export function Tags({ of, most = 8 }: { of: string[] | null; most?: number }) {
  const tags = of ?? [];
  return (
    <span class="tags">
      {tags.slice(0, most).map((tag) => (
        <span class="tag" title={tag}>{tag}</span>
      ))}
      {tags.length > most && <span class="quiet">+{tags.length - most}</span>}
    </span>
  );
}
