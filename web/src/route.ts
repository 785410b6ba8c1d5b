/** The page that is shown. It lives in the address's fragment, so a reload or a link returns to it. */

import { signal } from "@preact/signals";

export const QUALITY_LINK = "#/quality";

function read(): { job?: string; earlier?: string; quality: boolean } {
  const [, job, earlier] = location.hash.match(/^#\/jobs\/([0-9a-f]+)(?:\/after\/([0-9a-f]+))?$/) ?? [];
  return { job, earlier, quality: location.hash === QUALITY_LINK };
}

export const route = signal(read());
addEventListener("hashchange", () => (route.value = read()));

export function jobLink(id: string, earlier?: string): string {
  return `#/jobs/${id}${earlier ? `/after/${earlier}` : ""}`;
}
