import { render } from "preact";
import { useEffect } from "preact/hooks";
import { checkSession, session } from "./api/session";
import { link, usePlace, type Place } from "./lib/router";
import { useStore } from "./lib/store";
import { sleep, useTask } from "./lib/task";
import { ApplicationPage } from "./pages/application";
import { AuditPage } from "./pages/audit";
import { ContainerPage } from "./pages/container";
import { KeysPage } from "./pages/keys";
import { LoginPage } from "./pages/login";
import { NodePage } from "./pages/node";
import { NodesPage } from "./pages/nodes";
import { OverviewPage } from "./pages/overview";
import { PeersPage } from "./pages/peers";
import { QueuesPage } from "./pages/queues";
import { SecretsPage } from "./pages/secrets";
import { ServicePage, ServicesPage } from "./pages/services";
import { UsagePage } from "./pages/usage";
import { VolumesPage } from "./pages/volumes";
import { WorkPage } from "./pages/work";
import { Shell } from "./parts/shell";
import { Empty } from "./parts/states";

const retryMs = 2000;

function Page({ section, name }: Place) {
  switch (section) {
    case "":
      return <OverviewPage />;
    case "work":
      return name ? <ApplicationPage name={name} /> : <WorkPage />;
    case "containers":
      return name ? <ContainerPage id={name} /> : <WorkPage />;
    case "queues":
      return <QueuesPage />;
    case "services":
      return name ? <ServicePage name={name} /> : <ServicesPage />;
    case "nodes":
      return name ? <NodePage name={name} /> : <NodesPage />;
    case "kv":
      return <KeysPage />;
    case "peers":
      return <PeersPage />;
    case "volumes":
      return <VolumesPage />;
    case "secrets":
      return <SecretsPage />;
    case "usage":
      return <UsagePage />;
    case "audit":
      return <AuditPage />;
  }
  return <Empty title="There is no such page"><a href={link("")}>Go to the overview</a></Empty>;
}

function App() {
  const now = useStore(session);
  const place = usePlace();
  const identity = link(place.section, place.name);
  useEffect(() => void scrollTo(0, 0), [identity]);
  useTask(async () => {
    for (; session.value.kind === "unknown"; await sleep(retryMs)) await checkSession();
  }, []);
  if (now.kind === "unknown") return now.trouble ? <Empty title="Waiting for the cluster">{now.trouble}</Empty> : null;
  if (now.kind === "signed-out") return <LoginPage why={now.why} />;
  return (
    <Shell section={place.section === "containers" ? "work" : place.section}>
      <Page key={identity} {...place} />
    </Shell>
  );
}

render(<App />, document.body.appendChild(document.createElement("div")));
