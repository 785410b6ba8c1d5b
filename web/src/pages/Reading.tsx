/** Ways to look at the same uploads again. A draft is an inspection from which no job was started yet. */

import { send } from "../api/http";
import { submit } from "../api/jobs";
import type { Inspection, Job, Options } from "../api/types";
import { useAction } from "../parts/hooks";
import { Problem } from "../parts/states";
import { jobLink, route } from "../route";

/** The new job must hold the uploads before the old one lets them go. */
export async function succeed(old: Job, next: Job, earlier?: string): Promise<void> {
  await send("DELETE", `/jobs/${old.id}`);
  location.replace(jobLink(next.id, earlier));
}

export function inputOf({ options: { files, layer, crs } }: Job): Options {
  return { files, layer, crs };
}

async function inspectAgain(job: Job, changes: Options = {}): Promise<void> {
  await succeed(job, await submit({ kind: "inspect", ...inputOf(job), ...changes }), route.value.earlier);
}

/** Choose among the file's layers or, where none could be read, name its coordinate system. */
export function Reading({ draft, layers }: { draft: Job; layers: Inspection["layers"] }) {
  const { busy, error, run } = useAction();
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        const changes = Object.fromEntries(new FormData(event.currentTarget)) as Options;
        run(() => inspectAgain(draft, changes));
      }}
    >
      <div class="inline">
        {layers.length ? (
          <label class="field">
            Layer of footprints
            <select name="layer">
              {layers.map(({ name, geometry, crs }) => (
                <option value={name} selected={crs !== null}>
                  {geometry ? `${name} (${geometry})` : name}
                </option>
              ))}
            </select>
          </label>
        ) : (
          <label class="field">
            Coordinate system
            <input name="crs" placeholder="EPSG:2925" required />
          </label>
        )}
        <button disabled={busy}>Read</button>
      </div>
      <Problem error={error} />
    </form>
  );
}

export function SetUpAgain({ job }: { job: Job }) {
  const { busy, error, run } = useAction();
  return (
    <>
      <button class="primary" disabled={busy} onClick={() => run(() => inspectAgain(job))}>
        Choose other settings
      </button>
      <Problem error={error} />
    </>
  );
}
