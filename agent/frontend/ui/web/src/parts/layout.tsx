import type { ComponentChildren } from "preact";
import { useEffect } from "preact/hooks";
import { link, usePlace } from "../lib/router";

interface HeadProps {
  title: string;
  /** The page above this one. */
  parent?: { title: string; href: string };
  beside?: ComponentChildren;
  about?: ComponentChildren;
  /** The page's actions. */
  children?: ComponentChildren;
}

export function Head({ title, parent, beside, about, children }: HeadProps) {
  useEffect(() => void (document.title = `${title} · muster`), [title]);
  return (
    <header class="head">
      <div>
        <div class="title">
          {parent && <a class="crumb" href={parent.href}>{parent.title}</a>}
          <h1>{title}</h1>
          {beside}
        </div>
        {about && <p class="about">{about}</p>}
      </div>
      <div class="actions">{children}</div>
    </header>
  );
}

export const Card = ({ title, aside, children }: { title?: string; aside?: ComponentChildren; children: ComponentChildren }) => (
  <section class="card" aria-label={title}>
    {title && <header><h2>{title}</h2>{aside}</header>}
    {children}
  </section>
);

/** Names with their values. One without a value is left out. */
export const Facts = ({ of }: { of: Record<string, ComponentChildren> }) => (
  <dl class="facts">
    {Object.entries(of).map(([name, value]) => (value ? <div key={name}><dt>{name}</dt><dd>{value}</dd></div> : null))}
  </dl>
);

/** Shows one of several views, chosen by the address. A view that is false is left out. */
export function Tabs({ views }: { views: Record<string, ComponentChildren> }) {
  const { section, name, params } = usePlace();
  const titles = Object.keys(views).filter((title) => views[title]);
  const current = titles.find((title) => title.toLowerCase() === params.get("tab")) ?? titles[0] ?? "";
  return (
    <section>
      <nav class="tabs" aria-label="Views">
        {titles.map((title) => (
          <a href={link(section, name, { tab: title.toLowerCase() })} aria-current={title === current && "page"}>{title}</a>
        ))}
      </nav>
      <div class="card" key={current}>{views[current]}</div>
    </section>
  );
}

export const Icon = ({ outline }: { outline: string }) => (
  <svg class="icon" viewBox="0 0 16 16" aria-hidden="true"><path d={outline} /></svg>
);
