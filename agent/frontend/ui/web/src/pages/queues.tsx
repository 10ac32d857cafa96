import { useWatch } from "../api/live";
import type { Queue } from "../api/types";
import { count, dimensions, number, type Dimension } from "../lib/format";
import { link } from "../lib/router";
import { Badge } from "../parts/badge";
import { Card, Head } from "../parts/layout";
import { WholeList } from "../parts/list";
import { Empty, Loaded } from "../parts/states";

/** One resource of one queue. All queues are drawn to the same scale. */
function Share({ queue, dimension: d, scale }: { queue: Queue; dimension: Dimension; scale: number }) {
  const [guarantee, max, used, borrowed] = [d.of(queue.Bounds.Guarantee), d.of(queue.Bounds.Max), d.of(queue.Used), d.of(queue.Borrowed)];
  const stretch = (kind: string, from: number, size: number) =>
    size > 0 && <i key={kind} class={kind} style={{ left: `${(100 * from) / scale}%`, width: `${(100 * size) / scale}%` }} />;
  return (
    <div>
      <div class="share" title={`${d.label}: at most ${d.show(max)}`}>
        {[stretch("rest", 0, max), stretch("guaranteed", 0, guarantee), stretch("used", 0, used - borrowed), stretch("borrowed", guarantee, borrowed)]}
      </div>
      <p class="quiet">
        <b>{d.show(used)}</b> used · {d.show(guarantee)} guaranteed{borrowed > 0 && <> · <em>{d.show(borrowed)} borrowed</em></>}
      </p>
    </div>
  );
}

function Queues({ shown, all }: { shown: Queue[]; all: Queue[] }) {
  const scales = dimensions.map((d) => Math.max(1, ...all.flatMap((queue) => [d.of(queue.Bounds.Max), d.of(queue.Used)])));
  return (
    <div class="queues">
      <header><span>Queue</span>{dimensions.map(({ label }) => <span>{label}</span>)}</header>
      {shown.map((queue) => (
        <section key={queue.Name} aria-label={queue.Name}>
          <div style={{ "--depth": queue.Name.split(".").length - 1 }}>
            <a class="name" href={link("work", "", { queue: queue.Name })} data-row>{queue.Name}</a>{" "}
            {queue.State !== "running" && <Badge>{queue.State}</Badge>}
            <p class="quiet">{count(queue.Applications, "application")}{queue.Waiting > 0 && <> · <em>{number(queue.Waiting)} waiting</em></>}</p>
          </div>
          {dimensions.map((dimension, i) => <Share queue={queue} dimension={dimension} scale={scales[i] ?? 1} />)}
        </section>
      ))}
    </div>
  );
}

export function QueuesPage() {
  const live = useWatch<Queue[]>("summary/queues");
  return (
    <>
      <Head title="Queues" about="A queue borrows idle room beyond its guarantee, and gives it back on demand.">
        <ul class="legend">
          <li><i class="guaranteed" />guaranteed</li>
          <li><i class="used" />used</li>
          <li><i class="borrowed" />borrowed</li>
          <li><i class="rest" />may borrow</li>
        </ul>
      </Head>
      <Card>
        <Loaded live={live}>
          {(all) => (
            <WholeList items={all} noun="queues" textOf={(queue) => queue.Name} empty={<Empty title="No queues">This token may read none.</Empty>}>
              {(shown) => <Queues shown={shown} all={all} />}
            </WholeList>
          )}
        </Loaded>
      </Card>
    </>
  );
}
