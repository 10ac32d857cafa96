import type { ComponentChildren } from "preact";
import { useEffect, useState } from "preact/hooks";
import { discardDrafts, unsavedKeys } from "../api/drafts";
import { connection } from "../api/live";
import { session, signOut } from "../api/session";
import { onKey, overlay } from "../lib/keyboard";
import { link } from "../lib/router";
import { sections } from "../lib/sections";
import { useStore } from "../lib/store";
import { nextTheme, theme } from "../lib/theme";
import { Confirm } from "./dialog";
import { Help } from "./help";
import { Icon } from "./layout";
import { Search } from "./search";
import { Toast } from "./toast";

const outages = {
  unreachable: { name: "Disconnected", says: "The agent does not answer. This is the last that was seen; the page catches up once it is back." },
  leaderless: { name: "No leader", says: "The servers have no leader. This may be out of date, and nothing can be changed until they elect one." },
};

export const Brand = () => <span class="brand"><img src="icon.svg" alt="" />muster</span>;

function SignOut({ onClose }: { onClose: () => void }) {
  const act = async () => {
    discardDrafts();
    signOut();
    return "";
  };
  return (
    <Confirm title="Sign out" verb="Discard and sign out" danger act={act} onClose={onClose}>
      <p>You have not saved your text for <code>{unsavedKeys().join(", ")}</code>.</p>
    </Confirm>
  );
}

function Account({ ask }: { ask: () => void }) {
  const now = useStore(session);
  if (now.kind === "open") return <p title="This cluster has no key, so it asks for no token.">Open cluster</p>;
  const user = now.kind === "signed-in" ? now.user : undefined;
  return <button onClick={() => (user && unsavedKeys().length > 0 ? ask() : signOut())}><span class="name">{user ?? "No token"}</span><span>{user ? "Sign out" : "Sign in"}</span></button>;
}

/** What surrounds every page. */
export function Shell({ section, children }: { section: string; children: ComponentChildren }) {
  const state = useStore(connection);
  const outage = state === "live" ? undefined : outages[state];
  const over = useStore(overlay);
  const [leaving, setLeaving] = useState(false);
  const close = () => overlay.set(undefined);
  useEffect(() => {
    addEventListener("keydown", onKey);
    return () => removeEventListener("keydown", onKey);
  }, []);
  return (
    <div class="shell">
      <aside>
        <a href={link("")}><Brand /></a>
        <button class="find" onClick={() => overlay.set("search")}>Search <kbd>/</kbd></button>
        <nav aria-label="Sections">
          {sections.map(({ path, title, icon }) => (
            <a href={link(path)} aria-current={path === section && "page"}><Icon outline={icon} />{title}</a>
          ))}
        </nav>
        <footer>
          <p><span class={`status ${outage ? "bad" : "good"}`}>{outage?.name ?? "Live"}</span></p>
          <button onClick={nextTheme}>Theme <span>{useStore(theme)}</span></button>
          <button onClick={() => overlay.set("help")}>Keyboard <kbd>?</kbd></button>
          <Account ask={() => setLeaving(true)} />
        </footer>
      </aside>
      <div class="content">
        {outage && <p class="outage" role="alert"><b>{outage.name}.</b> {outage.says}</p>}
        <main class={outage && "stale"}>{children}</main>
      </div>
      {over === "search" && <Search onClose={close} />}
      {over === "help" && <Help onClose={close} />}
      {leaving && <SignOut onClose={() => setLeaving(false)} />}
      <Toast />
    </div>
  );
}
