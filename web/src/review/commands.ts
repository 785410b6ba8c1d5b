/** What a person can do to the decisions, by key or by button. */

import { send } from "../api/http";
import type { Job } from "../api/types";
import { complain, tell } from "../parts/toast";
import { jobLink } from "../route";
import { counted, NOUNS } from "../wording";
import type { Action } from "./decisions";
import type { Session } from "./session";
import { choicesOf } from "./view";

/** The selected rows, but for those that were decided one by one while the rest of their group was not. */
export function targets({ selected, decisions }: Session): number[] {
  const open = selected.value.filter((row) => !decisions.byRow.value.has(row));
  return open.length ? open : selected.value;
}

/** Without a suggestion there is nothing to accept, and a label that nothing doubts can only be corrected. */
export function allows({ view: { rows }, row, group }: Session, action: Action): boolean {
  if (row.value === null) return false;
  const [label, predicted] = [rows.label[row.value], rows.predicted[row.value]];
  if (action === "reject") return group.value!.status === "suspect" || (!label && !!predicted);
  return action === "correct" || !!(label || predicted);
}

export async function decide(session: Session, action: Action, label?: string): Promise<void> {
  if (!allows(session, action)) return;
  const rows = targets(session);
  const what = counted(rows.length, NOUNS[session.view.summary.kind]);
  const messages = {
    accept: `Accepted for ${what}`,
    reject: `Rejected the suggestion for ${what}`,
    correct: `Labelled ${what} as ${label}`,
  };
  const stored = session.decisions.decide(rows, action, label);
  advance(session);
  if (await stored) tell(messages[action]);
}

/** Take the model's first, second or third choice. */
export function choose(session: Session, place: number): void {
  const choice = session.row.value === null ? undefined : choicesOf(session.view, session.row.value)[place];
  if (choice) decide(session, "correct", choice[0]);
}

function advance(session: Session): void {
  if (session.single.value) return session.stepMember(1);
  const listed = session.listed.value;
  const index = listed.indexOf(session.group.value!);
  session.visitGroup(listed.find((group, later) => later > index && session.isOpen(group)));
}

export async function undo(session: Session): Promise<void> {
  const rows = (await session.decisions.undo())?.flatMap((batch) => batch.rows);
  if (!rows) return;
  tell(`Took back the decision on ${counted(rows.length, NOUNS[session.view.summary.kind])}`);
  session.visit(rows[0]!);
}

/** How many decided labels the model has not been trained on. */
export function unlearned({ decisions, view }: Session): number {
  return [...decisions.byRow.value].filter(([row, { label }]) => label && label !== view.rows.label[row])
    .length;
}

export async function retrain({ decisions, precision }: Session): Promise<void> {
  await decisions.settled();
  await send<Job>("POST", `${decisions.path}/retrain`, { precision: precision.value }).then(
    (job) => (location.hash = jobLink(job.id)),
    complain,
  );
}
