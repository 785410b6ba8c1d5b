import type { Job } from "../api/types";
import { fileNames, moment } from "../wording";

/** The options of a select that chooses an earlier job. */
export function JobChoices({ jobs, prefix = "" }: { jobs: Job[]; prefix?: string }) {
  return jobs.map((job) => (
    <option value={prefix + job.id}>
      {fileNames(job)}, {moment(job.created)}
    </option>
  ));
}
