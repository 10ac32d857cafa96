import { useState } from "preact/hooks";
import { timeOfDay } from "../lib/format";
import type { Tone } from "./badge";

export interface Series {
  label: string;
  tone: Tone;
  /** One for each time. Undefined leaves a gap. */
  values: (number | undefined)[];
  /** A limit is dashed, and what is counted between two times is a column. */
  style?: "limit" | "column";
}

interface Props {
  title: string;
  /** In milliseconds, rising. */
  times: number[];
  series: Series[];
  show: (value: number) => string;
  aside?: string;
}

/** Points that are further apart are not joined, since nothing is known of the time between. */
const longestStepMs = 60_000;
const leastSpanMs = 5 * 60_000;

/** Values over time, from zero up. The legend has the latest of them, or those under the pointer. */
export function Graph({ title, times, series, show, aside }: Props) {
  const [pointed, point] = useState<number>();
  const end = times.at(-1) ?? 0;
  const start = Math.min(times[0] ?? 0, end - leastSpanMs);
  const top = Math.max(1, ...series.flatMap(({ values }) => values.map((value) => value ?? 0)));
  const xs = times.map((time) => (100 * (time - start)) / (end - start));
  const at = Math.min(pointed ?? Infinity, times.length - 1);

  const pathOf = ({ values, style }: Series) => values.map((value, i) => {
    if (value === undefined) return "";
    const y = 100 - (100 * value) / top;
    if (style === "column") return value > 0 ? `M${xs[i]} 100V${y}` : "";
    const joined = values[i - 1] !== undefined && (times[i] ?? 0) - (times[i - 1] ?? 0) <= longestStepMs;
    return joined ? `L${xs[i]} ${y}` : `M${xs[i]} ${y}h0`; // a lone point is a dot
  }).join("");

  const follow = (event: PointerEvent) => {
    const { left, width } = (event.currentTarget as Element).getBoundingClientRect();
    const distances = xs.map((x) => Math.abs(x - (100 * (event.clientX - left)) / width));
    point(distances.indexOf(Math.min(...distances)));
  };
  return (
    <figure class="graph" aria-label={title}>
      <figcaption><h3>{title}</h3><span class="quiet">{aside}</span></figcaption>
      <small>{series.some(({ values }) => values.some((value) => value !== undefined)) ? show(top) : "no readings"}</small>
      <svg viewBox="0 0 100 100" preserveAspectRatio="none" aria-hidden="true" onPointerMove={follow} onPointerLeave={() => point(undefined)}>
        {series.map((one) => pathOf(one) && <path key={one.label} class={`${one.tone} ${one.style ?? ""}`} d={pathOf(one)} />)}
        {pointed !== undefined && <path class="pointer" d={`M${xs[at]} 0V100`} />}
      </svg>
      <small><span>{timeOfDay(start)}</span><span>{timeOfDay(end)}</span></small>
      <ul class="legend">
        {series.map(({ label, tone, values: { [at]: value } }) => <li><i class={tone} />{value === undefined ? `${label}: not measured` : `${show(value)} ${label}`}</li>)}
        <li class="quiet">at {timeOfDay(times[at] ?? 0)}</li>
      </ul>
    </figure>
  );
}
