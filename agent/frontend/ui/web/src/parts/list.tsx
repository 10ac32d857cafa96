// Every long list is shown a page at a time, whether the servers cut the page or the browser does.
import type { ComponentChildren } from "preact";
import type { Page } from "../api/types";
import { number } from "../lib/format";
import { adjust, linkHere, usePlace } from "../lib/router";
import { Empty } from "./states";

const pageSize = 50;

/** The part of a list that the address asks for, named as the API's parameters are. */
export function useSelection() {
  const { params } = usePlace();
  const page = Math.max(Number.parseInt(params.get("page") ?? "") || 1, 1);
  return { show: params.get("show") ?? "", search: params.get("q") ?? "", offset: (page - 1) * pageSize, limit: pageSize };
}

interface ListProps<T> {
  noun: string;
  /** What to show if there is nothing, even without a filter. */
  empty: ComponentChildren;
  children: (items: T[]) => ComponentChildren;
}

/** A page of a list, with its filter and the way to the other pages. */
export function PagedList<T>({ page, groups = [], noun, empty, children }: ListProps<T> & { page: Page<T>; groups?: string[] }) {
  const { show, search, offset } = useSelection();
  if (page.Total === 0 && !show && !search) return <>{empty}</>;
  return (
    <>
      <div class="toolbar">
        <input type="search" placeholder={`Filter ${noun}`} aria-label={`Filter ${noun}`} value={search}
          onInput={(event) => adjust({ q: event.currentTarget.value, page: undefined })} />
        {groups.length > 0 && <Choices param="show" first="all" others={groups} counts={page.Groups} />}
        <Pager offset={offset} total={page.Total} />
      </div>
      {page.Items.length > 0 ? children(page.Items) : page.Total > 0 ? <PastTheEnd offset={offset} total={page.Total} /> : (
        <Empty title={`No ${noun} match`}>
          <a href={linkHere({ q: undefined, show: undefined, page: undefined })}>Show them all</a>
        </Empty>
      )}
    </>
  );
}

/** Links that set one parameter of the address. The first leaves it out. */
export function Choices({ param, first, others, counts }: { param: string; first: string; others: string[]; counts?: Record<string, number> }) {
  const chosen = usePlace().params.get(param) ?? "";
  return (
    <nav class="groups" aria-label="Groups">
      {["", ...others].map((choice) => (
        <a href={linkHere({ [param]: choice, page: undefined })} aria-current={choice === chosen}>
          {choice || first} {choice && counts && <span>{number(counts[choice] ?? 0)}</span>}
        </a>
      ))}
    </nav>
  );
}

const PastTheEnd = ({ offset, total }: { offset: number; total: number }) => (
  <Empty title={`There is no page ${number(offset / pageSize + 1)}`}>
    <a href={linkHere({ page: Math.ceil(total / pageSize) })}>Go to the last page</a>
  </Empty>
);

function Pager({ offset, total }: { offset: number; total: number }) {
  if (total <= pageSize || offset >= total) return null;
  const page = offset / pageSize + 1;
  return (
    <nav class="pager" aria-label="Pages">
      <span>{number(offset + 1)}–{number(Math.min(offset + pageSize, total))} of {number(total)}</span>
      <a rel="prev" aria-label="Previous page" href={page > 1 ? linkHere({ page: page - 1 }) : undefined}>‹</a>
      <a rel="next" aria-label="Next page" href={offset + pageSize < total ? linkHere({ page: page + 1 }) : undefined}>›</a>
    </nav>
  );
}

export const holds = (text: string, search: string) => text.toLowerCase().includes(search.toLowerCase());

/** A PagedList of what the browser has whole. */
export function WholeList<T>({ items, textOf, ...rest }: ListProps<T> & { items: T[]; textOf: (item: T) => string }) {
  const { search, offset, limit } = useSelection();
  const found = search ? items.filter((item) => holds(textOf(item), search)) : items;
  return <PagedList page={{ Items: found.slice(offset, offset + limit), Total: found.length, Groups: {} }} {...rest} />;
}
