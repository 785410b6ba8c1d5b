import type { Job, Kind, Status, Tally } from "./api/types";

export const STATUS_NAMES: Record<Status, string> = {
  review: "To review",
  suspect: "Suspect",
  accepted: "Auto-classified",
  given: "Classified",
  skipped: "Skipped",
};
export const NOUNS: Record<Kind, string> = { elements: "element", buildings: "building" };

export function number(value: number): string {
  return value.toLocaleString("en");
}

export function counted(count: number, noun: string): string {
  return `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** Only all is 100%, and only none is 0%. */
export function percent(share: number, decimals = 0): string {
  if (share > 0 && share < 0.005 && !decimals) return "<1%";
  const most = share < 1 ? 100 - 10 ** -decimals : 100;
  return `${Math.min(share * 100, most).toFixed(decimals)}%`;
}

export function sentence(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

export function moment(iso: string): string {
  return new Date(iso).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "short" });
}

export function fileNames({ files }: Pick<Job, "files">): string {
  return files.length > 2 ? `${files[0]} and ${files.length - 1} more` : files.join(", ");
}

export function judged({ accepted, declined }: Tally): string {
  return `${number(accepted)} of ${number(accepted + declined)}`;
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
