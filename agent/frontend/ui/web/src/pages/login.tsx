import { useEffect, useRef, useState } from "preact/hooks";
import { unsavedKeys } from "../api/drafts";
import { goWithoutToken, signIn } from "../api/session";
import { useSubmit } from "../parts/dialog";
import { Brand } from "../parts/shell";
import { Problem } from "../parts/states";

export function LoginPage({ why }: { why?: string }) {
  const [token, setToken] = useState("");
  const [remember, setRemember] = useState(false);
  const { busy, problem, submit, clear } = useSubmit(() => signIn(token.trim(), remember));
  const field = useRef<HTMLInputElement>(null);
  useEffect(() => {
    document.title = "Sign in · muster";
    field.current?.focus();
  }, []);
  return (
    <main class="login">
      <Brand />
      <form class="card" onSubmit={submit} onInput={clear}>
        <h1>Sign in</h1>
        <label class="field">
          Token
          <input ref={field} type="password" required autocomplete="off" value={token} onInput={(event) => setToken(event.currentTarget.value)} />
          <small>The first is in <code>admin.token</code>, which <code>muster keygen</code> wrote.</small>
        </label>
        <label>
          <input type="checkbox" checked={remember} onChange={(event) => setRemember(event.currentTarget.checked)} /> Remember it in this browser
        </label>
        <Problem>{problem || why}</Problem>
        {unsavedKeys().length > 0 && <p class="callout">Your unsaved text is kept until you close or reload this tab.</p>}
        <button class="primary" disabled={busy}>Sign in</button>
      </form>
      <button class="plain" onClick={goWithoutToken}>Go on without a token</button>
    </main>
  );
}
