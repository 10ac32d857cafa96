import type { ComponentChildren } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { go } from "../lib/router";

export interface Column<T> {
  title: string;
  cell: (row: T) => ComponentChildren;
  /** A number is set right; wide takes the spare room and may wrap; chart has a fixed width; label is a user's text, which wraps if it is long. */
  kind?: "number" | "wide" | "chart" | "label";
}

export interface TableProps<T> {
  columns: Column<T>[];
  keyOf: (row: T) => string | number;
  /** Where a row leads. Its first cell becomes the link. */
  hrefOf?: (row: T) => string;
}

function follow(event: MouseEvent, href: string) {
  const onControl = event.target instanceof Element && event.target.closest("a, button");
  if (!onControl && !getSelection()?.toString()) go(href);
}

/** Says whether the table in a frame is too wide for it. */
function useCramped() {
  const frame = useRef<HTMLDivElement>(null);
  const [{ has, needs }, setWidths] = useState({ has: 0, needs: 0 });
  useLayoutEffect(() => {
    const element = frame.current;
    if (!element?.firstElementChild) return;
    // A stacked table always fits, so the width that it needed is remembered.
    const measure = () => {
      const { clientWidth, scrollWidth } = element;
      setWidths((old) => ({ has: clientWidth, needs: scrollWidth > clientWidth ? scrollWidth : old.needs }));
    };
    const observer = new ResizeObserver(measure);
    for (const each of [element, element.firstElementChild]) observer.observe(each);
    measure();
    return () => observer.disconnect();
  }, []);
  return [frame, has < needs] as const;
}

/** Where its columns do not fit side by side, each row becomes a block with its own titles. */
export function Table<T>({ columns, rows, keyOf, hrefOf }: TableProps<T> & { rows: T[] }) {
  const [frame, cramped] = useCramped();
  return (
    <div class={cramped ? "table stacked" : "table"} ref={frame}>
      <table>
        <thead>
          <tr>{columns.map(({ title, kind }) => <th class={kind} scope="col">{title}</th>)}</tr>
        </thead>
        <tbody>
          {rows.map((row) => {
            const href = hrefOf?.(row);
            return (
              <tr key={keyOf(row)} class={href && "leads"} onClick={(event) => href && follow(event, href)}>
                {columns.map(({ title, cell, kind }, i) => {
                  const content = href && i === 0 ? <a href={href} data-row>{cell(row)}</a> : cell(row);
                  return <td class={kind} data-title={title || undefined}>{kind === "label" && content ? <div>{content}</div> : content}</td>;
                })}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}
