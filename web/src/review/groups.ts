/** The groups that are decided with one key, in the order in which they are worth a look. */

import type { Status } from "../api/types";
import { number } from "../wording";
import type { View } from "./view";

export const STATUSES: Status[] = ["review", "suspect", "accepted", "given", "skipped"];

export interface Group {
  rows: number[];
  status: Status;
  /** The mean of its rows. */
  confidence: number;
  /** How many rows a label here is expected to settle, if it is among the best to label. */
  settles: number;
}

/** Each row's status, had the job asked for this precision. */
export function statusesAt(view: View, precision: number): Status[] {
  if (precision === view.summary.precision) return view.rows.status;
  return view.rows.status.map((status, row) =>
    view.rows.accepted_up_to![row]! >= precision ? "accepted" : status === "accepted" ? "review" : status,
  );
}

/** Groups of which every row `wasDecided` come last. */
export function groupsOf(view: View, statuses: Status[], wasDecided: (row: number) => boolean): Group[] {
  const { rows, next_labels } = view;
  const settles = new Map(next_labels.row.map((row, rank) => [row, next_labels.rows_settled[rank]!]));
  const found = new Map<number, Group>();
  statuses.forEach((status, row) => {
    const key = rows.group[row]! * STATUSES.length + STATUSES.indexOf(status);
    let group = found.get(key);
    if (!group) found.set(key, (group = { rows: [], status, confidence: 0, settles: 0 }));
    group.rows.push(row);
    group.confidence += (rows.confidence[row]! - group.confidence) / group.rows.length;
    group.settles += settles.get(row) ?? 0;
  });
  return [...found.values()]
    .map((group) => ({ group, worth: group.rows.every(wasDecided) ? -1 : worthOf(view, group) }))
    .sort((a, b) => b.worth - a.worth)
    .map(({ group }) => group);
}

/** The rows that a look is expected to settle or to put right. */
function worthOf({ rows }: View, group: Group): number {
  const first = group.rows[0]!;
  const contradicted = rows.label[first] && rows.label[first] !== rows.predicted[first];
  const wrong = group.rows.length * (contradicted ? group.confidence : 1 - group.confidence);
  return group.status === "review" && group.settles ? rows.key.length + group.settles : wrong;
}

export function nameOfRow({ rows }: View, row: number): string {
  return rows.name[row] || rows.ifc_class?.[row] || `Row ${row}`;
}

export function nameOfGroup(view: View, group: Group): string {
  const { rows } = view;
  const first = group.rows[0]!;
  if (!rows.area) return rows.type_name?.[first] || nameOfRow(view, first);
  const areas = group.rows.map((row) => rows.area![row]!).sort((a, b) => a - b);
  const range = [...new Set([areas[0]!, areas.at(-1)!])].map(number).join("–");
  const what = group.rows.length > 1 ? "Neighbours" : "Building";
  return areas[0] ? `${what} of ${range} m²` : `${what} at row ${first}`;
}

/** All that a search looks at in a row, in lower case. */
export function searchText({ rows, summary }: View, row: number): string {
  const [label, predicted] = [rows.label[row]!, rows.predicted[row]!];
  const own = rows.area
    ? [`row ${row}`, rows.flood?.[row] === "in" && "flood zone"]
    : [rows.key[row], rows.file[row]];
  const shown = [rows.name, rows.type_name, rows.ifc_class, rows.reason].map((column) => column?.[row]);
  return [...own, ...shown, label, predicted, summary.classes[label], summary.classes[predicted]]
    .filter((text) => typeof text === "string")
    .join("\n")
    .toLowerCase();
}
