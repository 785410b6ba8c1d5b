/** The job as a whole, shown while nothing is selected. */

import { get } from "../api/http";
import { isRetraining } from "../api/jobs";
import type { Job } from "../api/types";
import { DropZone } from "../parts/DropZone";
import { useLoaded } from "../parts/hooks";
import { Notes } from "../parts/states";
import { jobLink } from "../route";
import { counted, judged, NOUNS, number, percent } from "../wording";
import { statusCounts } from "./colours";
import { unlearned } from "./commands";
import { STATUSES } from "./groups";
import { FloodTotals } from "./FloodTotals";
import { PrecisionSlider } from "./PrecisionSlider";
import type { Session } from "./session";

export function Overview({ session }: { session: Session }) {
  const { rows, summary, colours, job, precisions } = session.view;
  const { tally } = session.decisions.review.value;
  const counts = statusCounts(session, session.groups.value);
  const settled = counts.given + counts.accepted;
  const [score] = summary.validation;
  const next = session.listed.value.find(session.isOpen);
  return (
    <>
      <div class="scrolled">
        <Later session={session} />
        <h2 class="headline">
          {percent(settled / rows.key.length)} <small>classified</small>
        </h2>
        <div class="shares" aria-hidden="true">
          {STATUSES.toReversed().map((status) => (
            <i style={{ flexGrow: counts[status], background: colours.status[status] }} />
          ))}
        </div>
        <p class="muted">
          {number(settled)} of {counted(rows.key.length, NOUNS[summary.kind])}.{" "}
          {settled < rows.key.length && `${number(rows.key.length - settled)} still open.`}
        </p>
        <Carried session={session} />
        {precisions && <PrecisionSlider session={session} stops={precisions} />}
        <FloodTotals view={session.view} />
        <h3>Model</h3>
        <dl class="pairs">
          <dt>Labels</dt>
          <dd>{summary.label_source ?? "From a table"}</dd>
          {!summary.trained && (
            <>
              <dt>Trained</dt>
              <dd>On other data. Retraining here makes a model from this job's labels alone.</dd>
            </>
          )}
          {score && (
            <>
              <dt>Right</dt>
              <dd>
                {percent(score.accuracy)} on {score.split} (macro F1 {score.macro_f1.toFixed(2)})
              </dd>
            </>
          )}
          <dt>Accepted</dt>
          <dd>
            {tally.accepted + tally.declined
              ? `${judged(tally)} suggestions judged (${percent(tally.accepted / (tally.accepted + tally.declined))})`
              : "No suggestion judged yet"}
          </dd>
        </dl>
        <Notes notes={summary.notes} open={!summary.validation.length || !rows.status.includes("accepted")} />
        <DropZone earlier={job.id}>
          <span>Drop the next export here. Your decisions carry over.</span>
        </DropZone>
      </div>
      {next && (
        <div class="deciding">
          <button class="primary" onClick={() => session.visitGroup(next)}>
            Start reviewing <kbd>↓</kbd>
          </button>
        </div>
      )}
    </>
  );
}

function Later({ session }: { session: Session }) {
  const { later } = session.decisions.review.value;
  const { value: job } = useLoaded(async () => (later ? get<Job>(`/jobs/${later}`) : undefined));
  return job && !job.error && job.state !== "cancelled" ? (
    <p class="decided">
      This review goes on in <a href={jobLink(job.id)}>a newer job</a>. Make further decisions there.
    </p>
  ) : null;
}

function Carried({ session }: { session: Session }) {
  const { earlier, note, standing } = session.decisions.review.value;
  if (!earlier) return null;
  const count = (origin: string) =>
    standing.reduce((sum, { decision, rows }) => sum + (decision.origin === origin ? rows.length : 0), 0);
  const [byKey, byType] = [count("key"), count("type")];
  return (
    <p class="decided">
      {note ?? (
        <>
          Decisions on {counted(byKey + byType, NOUNS[session.view.summary.kind])} were carried over from{" "}
          <a href={jobLink(earlier)}>the earlier job</a>
          {byType > 0 && `, ${number(byType)} of them by type`}.
          {unlearned(session) > 0 && " Retrain to learn from them."}{" "}
          {byKey + byType > 0 && !isRetraining(session.view.job) && (
            <button class="link" onClick={() => session.decisions.discardCarried()}>
              Discard them
            </button>
          )}
        </>
      )}
    </p>
  );
}
