/** The parts of the gateway's answers that the app reads. /docs describes them in full. */

export type Kind = "elements" | "buildings";
export type Status = "given" | "suspect" | "accepted" | "review" | "skipped";
export type Options = Record<string, string | number | string[] | undefined>;

export interface Job {
  id: string;
  kind: Kind | "inspect" | "export";
  state: "queued" | "running" | "succeeded" | "invalid" | "failed" | "cancelled";
  stage: "collect" | "learn" | "finish";
  phase: string | null;
  share: number;
  files: string[];
  options: Options & { files?: string[] };
  created: string;
  error: { message: string } | null;
  results: Record<string, number>;
}

export interface JobPage {
  jobs: Job[];
  next: string | null;
}

export interface NamedModel {
  name: string;
  versions: { reference: string; kind: Kind | null }[];
}

export interface LabelSource {
  source: string;
  labelled: number;
  coverage: number;
  categories: number;
  largest: { label: string; title: string; count: number }[];
  levels: number[];
}

export interface Inspection {
  kind: Kind;
  rows: number;
  sources: LabelSource[];
  default_source: string | null;
  layers: { name: string; geometry: string; crs: string | null }[];
  data_quality: Record<string, number>;
  notes: string[];
}

export interface Score {
  split: string;
  rows: number;
  accuracy: number;
  macro_f1: number;
}

export interface Summary {
  kind: Kind;
  trained: boolean;
  label_source: string | null;
  classes: Record<string, string>;
  precision: number;
  notes: string[];
  validation: Score[];
  flood: { occupancy: string; count: number; low: number; high: number }[];
}

export interface Decision {
  label: string;
  rejected: string;
  origin: "here" | "key" | "type";
}

export interface Batch {
  decision: Decision;
  rows: number[];
}

export interface Tally {
  accepted: number;
  declined: number;
}

export interface Review {
  standing: Batch[];
  last_step: { id: string; batches: Batch[] } | null;
  earlier: string | null;
  note: string | null;
  later: string | null;
  tally: Tally;
}

export interface ModelAcceptance {
  model_id: string;
  files: string[];
  jobs: string[];
  tally: Tally;
  share: number;
}
