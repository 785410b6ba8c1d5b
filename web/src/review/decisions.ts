/** The team's decisions on one job. The gateway has the last word: what is shown here has been stored. */

import { computed, signal } from "@preact/signals";

import { send } from "../api/http";
import type { Batch, Decision, Review } from "../api/types";
import { complain } from "../parts/toast";
import { messageOf } from "../wording";

export type Action = "accept" | "reject" | "correct";

export class Decisions {
  readonly review;
  readonly unsaved = signal(0);
  readonly byRow = computed(() => {
    const found = new Map<number, Decision>();
    for (const { decision, rows } of this.review.value.standing)
      for (const row of rows) found.set(row, decision);
    return found;
  });
  private queue: Promise<unknown> = Promise.resolve();

  constructor(
    readonly path: string,
    review: Review,
  ) {
    this.review = signal(review);
  }

  /** Whether it was stored. */
  async decide(rows: number[], action: Action, label?: string): Promise<boolean> {
    const stored = await this.inTurn(async () => {
      return (this.review.value = await send<Review>("POST", `${this.path}/steps`, { rows, action, label }));
    });
    return stored !== undefined;
  }

  /** What was taken back, if anything. */
  undo(): Promise<Batch[] | undefined> {
    return this.inTurn(async () => {
      const step = this.review.value.last_step;
      if (step) this.review.value = await send<Review>("DELETE", `${this.path}/steps/${step.id}`);
      return step?.batches;
    });
  }

  /** Drop what was carried over from an earlier job. */
  discardCarried(): void {
    this.inTurn(async () => (this.review.value = await send<Review>("DELETE", `${this.path}/earlier`)));
  }

  /** Once all that was asked for before has been stored or refused. */
  async settled(): Promise<void> {
    await this.queue;
  }

  /** Keys can be pressed faster than the gateway answers, and their order matters. */
  private inTurn<T>(change: () => Promise<T>): Promise<T | undefined> {
    this.unsaved.value++;
    return (this.queue = this.queue
      .then(change)
      .catch((error) => void complain(`That was not saved. ${messageOf(error)}`))
      .finally(() => this.unsaved.value--));
  }
}
