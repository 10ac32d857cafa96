import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { withParams } from "../api/http";
import { folderOf, keysPath } from "../api/kv";
import { useRead, type Live } from "../api/live";
import { useRights, type Rights } from "../api/refusals";
import type { Application, Container, Node, Page, Queue, Service } from "../api/types";
import { go, link } from "../lib/router";
import { sections } from "../lib/sections";
import { Status } from "./badge";
import { Dialog } from "./dialog";
import { holds } from "./list";

const mostOfAKind = 6;

interface Hit {
  kind: string;
  name: string;
  href: string;
  state?: string;
}

/** Returns what was found, and why that may not be all there is. */
function useHits(text: string): { hits: Hit[]; caveat: string } {
  const rarely = { everyMs: 10_000 };
  const sources = {
    "fleets and jobs": useRead<Application[]>("applications", rarely),
    services: useRead<Service[]>("summary/services", rarely),
    nodes: useRead<Node[]>("summary/nodes", rarely),
    queues: useRead<Queue[]>("queues", rarely),
    keys: useRead<string[]>(keysPath(folderOf(text)), rarely),
    containers: useRead<Page<Container>>(text && withParams("summary/containers", { search: text, limit: mostOfAKind }), rarely),
  };
  const rights = useRights();
  const pages = sections.map(({ title, path }) => ({ kind: "page", name: title, href: link(path) }));
  if (!text) return { hits: pages, caveat: "" };
  const kinds: (Hit[] | undefined)[] = [
    sources["fleets and jobs"].data?.map((a) => ({ kind: a.Kind, name: a.Name, state: a.State, href: link("work", a.Name) })),
    sources.services.data?.map((s) => ({ kind: "service", name: s.Name, state: s.Health, href: link("services", s.Name) })),
    sources.nodes.data?.map((n) => ({ kind: "node", name: n.Name, state: n.State, href: link("nodes", n.Name) })),
    sources.queues.data?.map((q) => ({ kind: "queue", name: q.Name, href: link("queues", "", { q: q.Name }) })),
    sources.keys.data?.map((key) => ({ kind: "key", name: key, href: link("kv", "", key.endsWith("/") ? { in: key } : { key }) })),
    sources.containers.data?.Items.map((c) => ({ kind: "container", name: c.ID, state: c.Phase, href: link("containers", c.ID) })),
    pages,
  ];
  const best = (hits: Hit[] = []) => hits.filter(({ name }) => holds(name, text)).sort((a, b) => a.name.length - b.name.length);
  const hits = kinds.flatMap((hits) => best(hits).slice(0, mostOfAKind));
  return { hits, caveat: explain(sources, rights, hits.length > 0) };
}

function explain(sources: Record<string, Live<unknown>>, { refusals, known }: Rights, found: boolean): string {
  const all = Object.values(sources);
  const failure = all.find(({ error }) => error && error.code !== "denied")?.error;
  if (failure) return `The search is not complete. ${failure.message}`;
  if (!known || all.some(({ behind }) => behind)) return found ? "" : "Searching…";
  const emptied: Record<string, string | undefined> = { services: refusals.ListServices, nodes: refusals.ListNodes };
  const closed = Object.keys(sources).filter((kind) => sources[kind]?.error || emptied[kind]);
  if (closed.length > 0) return `${found ? "" : "Nothing was found. "}This token may not search ${closed.join(", ")}.`;
  return found ? "" : "Nothing has that in its name. Keys are found a folder at a time.";
}

export function Search({ onClose }: { onClose: () => void }) {
  const [text, setText] = useState("");
  const [chosen, choose] = useState(0);
  const { hits, caveat } = useHits(text.trim());
  const at = Math.min(chosen, hits.length - 1);
  const list = useRef<HTMLDivElement>(null);
  useLayoutEffect(() => void list.current?.children[at]?.scrollIntoView({ block: "nearest" }), [at]);

  const onKeyDown = (event: KeyboardEvent) => {
    const hit = hits[at];
    if (event.key === "ArrowDown") choose((at + 1) % Math.max(hits.length, 1));
    else if (event.key === "ArrowUp") choose((at || hits.length) - 1);
    else if (event.key === "Enter" && hit) {
      go(hit.href);
      onClose();
    } else return;
    event.preventDefault();
  };
  return (
    <Dialog label="Search" kind="search" onClose={onClose}>
      <input type="text" role="combobox" aria-label="Search" aria-expanded aria-controls="hits" aria-activedescendant={`hit-${at}`} spellcheck={false}
        placeholder="Find a fleet, job, service, node, container or key" value={text} onKeyDown={onKeyDown}
        onInput={(event) => {
          setText(event.currentTarget.value);
          choose(0);
        }} />
      <div id="hits" role="listbox" ref={list}>
        {hits.map((hit, i) => (
          <a id={`hit-${i}`} role="option" aria-selected={i === at} tabIndex={-1} href={hit.href} onClick={onClose} onMouseMove={() => choose(i)}>
            <span class="quiet">{hit.kind}</span>
            <span class="name">{hit.name}</span>
            {hit.state && <Status of={hit.state} />}
          </a>
        ))}
        {caveat && <p class="quiet" role="status">{caveat}</p>}
      </div>
    </Dialog>
  );
}
