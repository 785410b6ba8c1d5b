import { useEffect } from "preact/hooks";

import { download } from "../api/files";
import { get } from "../api/http";
import type { Job, Review } from "../api/types";
import { useAction, useLoaded } from "../parts/hooks";
import { Icon, IconButton } from "../parts/Icon";
import { Page } from "../parts/Page";
import { Empty, Failure, Loading } from "../parts/states";
import { complain } from "../parts/toast";
import { fileNames, number } from "../wording";
import { retrain, undo, unlearned } from "./commands";
import { Decisions } from "./decisions";
import { ExportDialog } from "./ExportDialog";
import { GroupList } from "./GroupList";
import { GroupPanel } from "./GroupPanel";
import { KeysDialog, onKey } from "./keys";
import { LabelPicker } from "./LabelPicker";
import { Overview } from "./Overview";
import { Session } from "./session";
import { loadView, ROWS_FILE } from "./view";
import { Viewer } from "./Viewer";

async function open(job: Job): Promise<Session | null> {
  if (!(ROWS_FILE in job.results)) return null;
  const path = `/jobs/${job.id}/review`;
  const [view, review] = await Promise.all([loadView(job), get<Review>(path)]);
  return new Session(view, new Decisions(path, review));
}

export function ReviewPage({ job }: { job: Job }) {
  const { value: session, error, reload } = useLoaded(() => open(job));
  if (session) return <Workspace session={session} />;
  const fetchAll = () => download(`/jobs/${job.id}/results.zip`, "results.zip").catch(complain);
  return (
    <Page title={fileNames(job)}>
      {error ? (
        <Failure title="The results could not be opened" error={error} retry={reload} />
      ) : session === null ? (
        <Empty icon="download" title="This job is too large to review in a browser">
          <button onClick={fetchAll}>Download its results</button>
        </Empty>
      ) : (
        <Loading>Loading the results</Loading>
      )}
    </Page>
  );
}

function Workspace({ session }: { session: Session }) {
  useEffect(() => {
    const listening = new AbortController();
    addEventListener("keydown", (event) => onKey(session, event), listening);
    addEventListener(
      "beforeunload",
      (event) => session.decisions.unsaved.value && event.preventDefault(),
      listening,
    );
    return () => listening.abort();
  }, [session]);
  return (
    <Page title={fileNames(session.view.job)} tools={<Tools session={session} />}>
      <GroupList session={session} />
      <Viewer session={session} />
      <Side session={session} />
      <Dialogs session={session} />
    </Page>
  );
}

function Tools({ session }: { session: Session }) {
  const { busy, run } = useAction();
  const { review, unsaved } = session.decisions;
  const fresh = unlearned(session);
  const differs = fresh > 0 || session.precision.value !== session.view.summary.precision;
  return (
    <>
      <small class="saved">{unsaved.value ? "Saving" : review.value.last_step && "All saved"}</small>
      <IconButton icon="undo" label="Undo" disabled={!review.value.last_step} onClick={() => undo(session)} />
      <IconButton icon="keyboard" label="Keys" onClick={() => (session.dialog.value = "keys")} />
      <button onClick={() => (session.dialog.value = "export")}>
        <Icon name="download" /> Export
      </button>
      <button
        class="primary"
        disabled={busy || !differs}
        title={differs ? "Train a new model on the labels and your decisions" : "Decide on a group first"}
        onClick={() => run(() => retrain(session))}
      >
        <Icon name="retrain" /> Retrain {fresh > 0 && <span class="pill">{number(fresh)}</span>}
      </button>
    </>
  );
}

function Side({ session }: { session: Session }) {
  const group = session.group.value;
  return (
    <aside class="side" aria-label={group ? "Selected group" : "Overview"}>
      {group ? <GroupPanel session={session} group={group} /> : <Overview session={session} />}
    </aside>
  );
}

function Dialogs({ session }: { session: Session }) {
  const dialogs = { correct: LabelPicker, export: ExportDialog, keys: KeysDialog };
  const Shown = session.dialog.value && dialogs[session.dialog.value];
  return Shown && <Shown session={session} close={() => (session.dialog.value = null)} />;
}
