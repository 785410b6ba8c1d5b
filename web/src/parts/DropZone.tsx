import type { ComponentChildren } from "preact";
import { useState } from "preact/hooks";

import { upload } from "../api/files";
import { submit } from "../api/jobs";
import { jobLink } from "../route";
import { percent } from "../wording";
import { useAction } from "./hooks";
import { Icon } from "./Icon";
import { Problem } from "./states";

/** Takes input files, and leads to what they hold. With `earlier`, they are that job's next export. */
export function DropZone({ earlier, children }: { earlier?: string; children: ComponentChildren }) {
  const [share, setShare] = useState(0);
  const [over, setOver] = useState(false);
  const { busy, error, run } = useAction();

  function take(list: FileList | null | undefined) {
    const chosen = [...(list ?? [])];
    setOver(false);
    if (busy || !chosen.length) return;
    setShare(0);
    run(async () => {
      const job = await submit({ kind: "inspect", files: await upload(chosen, setShare) });
      location.hash = jobLink(job.id, earlier);
    });
  }

  return (
    <>
      <label
        class={`drop ${over ? "over" : ""}`}
        onDragOver={() => setOver(true)}
        onDragLeave={() => setOver(false)}
        onDrop={(event) => take(event.dataTransfer?.files)}
      >
        <input
          class="unseen"
          type="file"
          multiple
          disabled={busy}
          onChange={({ currentTarget }) => {
            take(currentTarget.files);
            currentTarget.value = "";
          }}
        />
        <Icon name="upload" />
        {busy ? <strong>Uploading, {percent(share)}</strong> : children}
        {busy && <progress value={share} />}
      </label>
      <Problem error={error} />
    </>
  );
}
