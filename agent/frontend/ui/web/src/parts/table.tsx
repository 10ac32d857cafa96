import type { ComponentChildren } from "preact";
import { go } from "../lib/router";

export interface Column<T> {
  title: string;
  cell: (row: T) => ComponentChildren;
  /** A number is set right; wide takes the spare room and may wrap; chart has a fixed width. */
  kind?: "number" | "wide" | "chart";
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

export function Table<T>({ columns, rows, keyOf, hrefOf }: TableProps<T> & { rows: T[] }) {
  return (
    <div class="table">
      <table>
        <thead>
          <tr>{columns.map(({ title, kind }) => <th class={kind} scope="col">{title}</th>)}</tr>
        </thead>
        <tbody>
          {rows.map((row) => {
            const href = hrefOf?.(row);
            return (
              <tr key={keyOf(row)} class={href && "leads"} onClick={(event) => href && follow(event, href)}>
                {columns.map(({ cell, kind }, i) => (
                  <td class={kind}>{href && i === 0 ? <a class="name" href={href} data-row>{cell(row)}</a> : cell(row)}</td>
                ))}
              </tr>
            );
          })}
        </tbody>
      </table>
    </div>
  );
}
