/** Sorts the nodes of a graph without cycles into layers, so that each lies below all that it comes after. */
export function layersOf(after: Map<string, string[]>): string[][] {
  const depths = new Map<string, number>();
  const depthOf = (name: string): number => {
    if (!depths.has(name)) {
      depths.set(name, 0); // so that even a cycle ends
      depths.set(name, Math.max(-1, ...(after.get(name) ?? []).map(depthOf)) + 1);
    }
    return depths.get(name) ?? 0;
  };
  for (const name of after.keys()) depthOf(name);
  const unsorted: string[][] = [];
  for (const [name, depth] of depths) (unsorted[depth] ??= []).push(name);

  // A node goes near those that it comes after, so that few edges cross.
  const across = new Map<string, number>();
  const pull = (name: string) => (after.get(name) ?? []).reduce((sum, other, _, all) => sum + (across.get(other) ?? 0) / all.length, 0);
  return unsorted.filter(Boolean).map((layer) => {
    layer.sort((a, b) => pull(a) - pull(b) || a.localeCompare(b));
    layer.forEach((name, i) => across.set(name, (i + 0.5) / layer.length));
    return layer;
  });
}
