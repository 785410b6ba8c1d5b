import { useRef, useState } from "preact/hooks";

import { get, pause, send } from "../api/http";
import { isRetraining, isUnfinished } from "../api/jobs";
import type { Job, JobPage, ModelAcceptance } from "../api/types";
import { Dialog } from "../parts/Dialog";
import { DropZone } from "../parts/DropZone";
import { useAction, useLoaded } from "../parts/hooks";
import { Icon, IconButton } from "../parts/Icon";
import { Page } from "../parts/Page";
import { Empty, Failure, Loading, Problem } from "../parts/states";
import { jobLink } from "../route";
import { fileNames, judged, moment, percent, sentence } from "../wording";

export function Home() {
  return (
    <Page>
      <h1>Classify a model or a town</h1>
      <p class="lead">
        Typolith learns from the labels that you have, fills in the rest, and shows what to check.
      </p>
      <DropZone>
        <strong>Drop files here, or choose them</strong>
        <span>IFC models: .ifc, .ifczip</span>
        <span>Footprints: GeoPackage, GeoParquet, GeoJSON, zipped Shapefile, CSV, .osm.pbf</span>
      </DropZone>
      <Jobs />
    </Page>
  );
}

async function latestJobs(pages: number): Promise<JobPage> {
  const found: JobPage = { jobs: [], next: null };
  do {
    const after = found.next ? `&after=${found.next}` : "";
    const page = await get<JobPage>(`/jobs?kind=elements&kind=buildings&kind=inspect&limit=20${after}`);
    found.jobs.push(...page.jobs);
    found.next = page.next;
  } while (--pages && found.next);
  return found;
}

function Jobs() {
  const pages = useRef(1);
  const [doomed, setDoomed] = useState<Job>();
  const { value, error, reload } = useLoaded<JobPage>(async (report, signal) => {
    for (;;) {
      const found = await latestJobs(pages.current);
      if (signal.aborted || !found.jobs.some(isUnfinished)) return found;
      report(found);
      await pause(2);
    }
  });
  if (error) return <Failure title="The jobs could not be listed" error={error} retry={reload} />;
  if (!value) return <Loading>Loading jobs</Loading>;
  return (
    <>
      <section class="card">
        <h2>Jobs</h2>
        {!value.jobs.length && (
          <Empty icon="elements" title="No jobs yet">
            Drop a file above to start one. <code>typolith demo</code> writes synthetic samples to try.
          </Empty>
        )}
        <ul class="rows">
          {value.jobs.map((job) => (
            <JobRow key={job.id} job={job} remove={() => setDoomed(job)} />
          ))}
        </ul>
        {value.next && <button onClick={() => (pages.current++, reload())}>Show older jobs</button>}
        {doomed && <Deletion job={doomed} close={() => (setDoomed(undefined), reload())} />}
      </section>
      <Acceptance key={value.jobs.length} />
    </>
  );
}

function JobRow({ job, remove }: { job: Job; remove: () => void }) {
  const isDraft = job.kind === "inspect";
  const names: Partial<Record<Job["state"], string>> = {
    succeeded: isDraft ? "Not started" : "Ready",
    invalid: "Cannot be used",
  };
  return (
    <li>
      <Icon name={job.kind === "export" ? "download" : job.kind} />
      <a class="cut" href={jobLink(job.id)}>
        {fileNames(job)}
      </a>
      <span class="muted">
        {isRetraining(job) && "Retrained "}
        {moment(job.created)}
      </span>
      <span class={`badge ${isDraft && !job.error ? "" : job.state}`}>
        {names[job.state] ?? sentence(job.state)}
      </span>
      <IconButton icon="bin" label={`Delete ${fileNames(job)}`} onClick={remove} />
    </li>
  );
}

function Deletion({ job, close }: { job: Job; close: () => void }) {
  const { busy, error, run } = useAction();
  return (
    <Dialog title="Delete this job?" close={close}>
      <p>
        The results and decisions for {fileNames(job)} are deleted for the whole team, and so is the upload
        unless another job uses it.
      </p>
      <Problem error={error} />
      <div class="actions">
        <button onClick={close}>Keep</button>
        <button
          class="danger"
          disabled={busy}
          onClick={() => run(() => send("DELETE", `/jobs/${job.id}`).then(close))}
        >
          Delete
        </button>
      </div>
    </Dialog>
  );
}

function Acceptance() {
  const { value: models, error } = useLoaded(() => get<ModelAcceptance[]>("/acceptance"));
  if (!models?.length) return <Problem error={error} />;
  return (
    <section class="card">
      <h2>Suggestions accepted, by model</h2>
      <ul class="rows">
        {models.map((model) => (
          <li>
            <code>{model.model_id}</code>
            <a class="cut" href={jobLink(model.jobs[0]!)}>
              {fileNames(model)}
            </a>
            <span class="muted">{judged(model.tally)} judged</span>
            <progress value={model.share} aria-hidden="true" />
            <strong class="figure">{percent(model.share)}</strong>
          </li>
        ))}
      </ul>
    </section>
  );
}
