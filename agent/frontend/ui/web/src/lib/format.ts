import type { Resources } from "../api/types";

const whole = new Intl.NumberFormat("en");
const brief = new Intl.NumberFormat("en", { maximumFractionDigits: 1 });
const exact = new Intl.NumberFormat("en", { maximumFractionDigits: 3 });

export const number = (n: number) => whole.format(n);

export const count = (n: number, noun: string) => `${number(n)} ${noun}${n === 1 ? "" : "s"}`;

export const percent = (share: number) => `${Math.round(share * 100)}%`;

/** It is never rounded, so that parts add up to their sum. */
export const cores = (milli: number) => `${exact.format(milli / 1000)} ${milli === 1000 ? "core" : "cores"}`;

export function bytes(n: number): string {
  const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB"];
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), units.length - 1);
  return `${brief.format(n / 1024 ** power)} ${units[power]}`;
}

/** The two resources, for views that treat them alike. */
export const dimensions = [
  { label: "CPU", of: (r: Resources) => r.MilliCPU, show: cores },
  { label: "Memory", of: (r: Resources) => r.MemoryBytes, show: bytes },
] as const;

export type Dimension = (typeof dimensions)[number];

export const resources = (r: Resources) => dimensions.map((d) => d.show(d.of(r))).join(", ");

export function span(ms: number): string {
  const seconds = Math.max(Math.floor(ms / 1000), 0);
  if (seconds < 60) return `${seconds}s`;
  if (seconds < 3600) return `${Math.floor(seconds / 60)}m`;
  if (seconds < 2 * 86400) return `${Math.floor(seconds / 3600)}h`;
  return `${Math.floor(seconds / 86400)}d`;
}

export const moment = (time: string | number) =>
  new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium", hourCycle: "h23" });

export const timeOfDay = (time: number) => new Date(time).toLocaleTimeString(undefined, { timeStyle: "medium", hourCycle: "h23" });

/** Writes a length of time as the API reads it, to the second. */
export function duration(ms: number): string {
  const seconds = Math.max(Math.round(ms / 1000), 1);
  const parts = { h: Math.floor(seconds / 3600), m: Math.floor(seconds / 60) % 60, s: seconds % 60 };
  return Object.entries(parts).map(([unit, n]) => (n > 0 ? n + unit : "")).join("");
}

export const hostPort = (host: string, port: number) => (port ? `${host.includes(":") ? `[${host}]` : host}:${port}` : host);

export const pairs = (map: Record<string, string> | null | undefined) =>
  Object.entries(map ?? {}).map(([key, value]) => (value ? `${key}=${value}` : key));

export const fromBase64 = (text: string | null) => Uint8Array.from(atob(text ?? ""), (char) => char.charCodeAt(0));
