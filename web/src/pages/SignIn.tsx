import { key, Refusal, request } from "../api/http";
import { useAction } from "../parts/hooks";
import { Page } from "../parts/Page";
import { Problem } from "../parts/states";

const UNKNOWN = "This key is unknown or has been revoked. Check it, or make a new one.";

async function signIn(typed: string): Promise<void> {
  if (!/^[!-~]+$/.test(typed)) throw new Error(UNKNOWN); // no header could hold it
  await request("/jobs?limit=1", {}, typed).catch((error: Refusal) => {
    throw error.status === 401 ? new Error(UNKNOWN) : error;
  });
  key.value = typed;
}

export function SignIn() {
  const { busy, error, run } = useAction();
  return (
    <Page>
      <form
        class="card narrow"
        onSubmit={(event) => {
          event.preventDefault();
          const typed = String(new FormData(event.currentTarget).get("key")).trim();
          run(() => signIn(typed));
        }}
      >
        <h1>Sign in</h1>
        <label class="field">
          Your team's key
          <input name="key" type="password" autocomplete="current-password" required autofocus />
          <small>
            <code>typolith serve</code> prints one at its first start, and <code>typolith keys create</code>{" "}
            makes more. It stays in this browser until you sign out.
          </small>
        </label>
        <Problem error={error} />
        <button class="primary" disabled={busy}>
          Sign in
        </button>
      </form>
    </Page>
  );
}
