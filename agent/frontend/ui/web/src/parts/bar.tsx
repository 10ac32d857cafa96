import type { Resources } from "../api/types";
import { number, percent, type Dimension } from "../lib/format";
import type { Tone } from "./badge";

export interface Segment {
  label: string;
  size: number;
  tone: Tone;
}

/** Parts of a whole, side by side. What they leave of it stays empty. */
export function Bar({ segments, whole = 0 }: { segments: Segment[]; whole?: number }) {
  const shown = segments.filter(({ size }) => size > 0);
  const rest = whole - shown.reduce((sum, { size }) => sum + size, 0);
  const label = shown.map(({ size, label }) => `${number(size)} ${label}`).join(", ") || "none";
  return (
    <span class="bar" role="img" aria-label={label} title={label}>
      {shown.map(({ label, size, tone }) => (
        <i key={label} class={tone} style={{ flexGrow: size }} />
      ))}
      {(rest > 0 || shown.length === 0) && <i key="" class="rest" style={{ flexGrow: Math.max(rest, 1) }} />}
    </span>
  );
}

interface Fill {
  dimension: Dimension;
  room: { Used: Resources; Capacity: Resources };
}

export const shareOf = ({ dimension, room }: Fill) => dimension.of(room.Used) / (dimension.of(room.Capacity) || 1);

export const describeFill = ({ dimension: d, room }: Fill) => `${d.show(d.of(room.Used))} of ${d.show(d.of(room.Capacity))}`;

/** How much of one resource has been granted. */
export const Meter = (fill: Fill) => (
  <span class="meter" role="img" aria-label={describeFill(fill)} title={describeFill(fill)}>
    <i style={{ width: `${shareOf(fill) * 100}%` }} />
  </span>
);

export const FillStat = (fill: Fill) => (
  <div class="stat">
    <h3>{fill.dimension.label} granted</h3>
    <p><b>{percent(shareOf(fill))}</b> {describeFill(fill)}</p>
    <Meter {...fill} />
  </div>
);
