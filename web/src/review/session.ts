/** The state of one review, which the list, the panel and the viewer all show. */

import { batch, computed, signal } from "@preact/signals";

import type { Status } from "../api/types";
import type { Decisions } from "./decisions";
import { type Group, groupsOf, searchText, STATUSES, statusesAt } from "./groups";
import type { View } from "./view";

export type Colouring = "status" | "category" | "confidence";

/** What the 3D view and the map can both be told. */
export interface Camera {
  /** Show these rows, or everything. */
  frame(rows?: number[]): void;
  nudge(right: number, up: number): void;
  zoom(steps: number): void;
}

export class Session {
  readonly precision;
  readonly tab = signal<Status>("review");
  readonly query = signal("");
  readonly storey = signal<string | null>(null);
  readonly colouring = signal<Colouring>("status");
  readonly isolated = signal(false);
  readonly dialog = signal<"correct" | "export" | "keys" | null>(null);
  /** The row that is looked at. Its group is the selected one. */
  readonly row = signal<number | null>(null);
  /** Whether a decision is for that row alone. */
  readonly single = signal(false);
  camera?: Camera;

  readonly statuses = computed(() => statusesAt(this.view, this.precision.value));
  // Read without subscribing, so that a decision does not reorder the list under the person who made it.
  readonly groups = computed(() => {
    const decided = this.decisions.byRow.peek();
    return groupsOf(this.view, this.statuses.value, (row) => decided.has(row));
  });
  private readonly groupOfRow = computed(() => {
    const found = new Array<Group>(this.view.rows.key.length);
    for (const group of this.groups.value) for (const row of group.rows) found[row] = group;
    return found;
  });
  readonly group = computed(() => (this.row.value === null ? null : this.groupOfRow.value[this.row.value]!));
  readonly selected = computed(() =>
    this.single.value ? [this.row.value!] : (this.group.value?.rows ?? []),
  );

  private readonly texts = computed(() => this.view.rows.key.map((_, row) => searchText(this.view, row)));
  /** Whether each row fits the search, or null if there is none. */
  readonly found = computed(() => {
    const words = this.query.value.toLowerCase().split(/\s+/).filter(Boolean);
    return words.length ? this.texts.value.map((text) => words.every((word) => text.includes(word))) : null;
  });
  /** The groups that the search and the storey leave, for each tab. */
  readonly tabs = computed(() => {
    const left = this.groups.value.filter((group) => group.rows.some(this.fits));
    return new Map(STATUSES.map((status) => [status, left.filter((group) => group.status === status)]));
  });
  readonly listed = computed(() => this.tabs.value.get(this.tab.value)!);

  constructor(
    readonly view: View,
    readonly decisions: Decisions,
  ) {
    this.precision = signal(view.summary.precision);
    this.tab.value = STATUSES.find((status) => this.tabs.value.get(status)!.some(this.isOpen)) ?? "given";
  }

  readonly onStorey = (row: number) =>
    this.storey.value === null || this.view.rows.storey?.[row] === this.storey.value;
  private readonly fits = (row: number) => this.onStorey(row) && (this.found.value?.[row] ?? true);
  readonly isOpen = (group: Group) => group.rows.some((row) => !this.decisions.byRow.value.has(row));

  /** Select a row and its group, and have the list show them. */
  select(row: number | null, single = false): void {
    batch(() => {
      this.row.value = row;
      this.single.value = single && row !== null;
      if (row === null) return void (this.isolated.value = false);
      this.tab.value = this.statuses.value[row]!;
      if (!this.onStorey(row)) this.storey.value = null;
      if (!this.listed.value.includes(this.group.value!)) this.query.value = "";
    });
  }

  /** The same, and have the viewer turn to them. */
  visit(row: number | null, single = false): void {
    this.select(row, single);
    this.frame();
  }

  visitGroup(group: Group | undefined): void {
    if (group) this.visit(group.rows.find(this.fits)!);
  }

  frame(): void {
    this.camera?.frame(this.group.value ? this.selected.value.filter(this.onStorey) : undefined);
  }

  stepGroup(steps: number): void {
    const listed = this.listed.value;
    const index = listed.indexOf(this.group.value!);
    this.visitGroup(listed[index < 0 ? 0 : Math.max(0, Math.min(listed.length - 1, index + steps))]);
  }

  stepMember(steps: number): void {
    const members = this.group.value?.rows.filter(this.onStorey);
    if (!members?.length) return;
    const index = members.indexOf(this.row.value!) + (this.single.value ? steps : 0);
    this.visit(members.at(index % members.length)!, members.length > 1);
  }

  showTab(status: Status): void {
    this.select(null);
    this.tab.value = status;
  }

  showStorey(storey: string | null): void {
    this.storey.value = storey;
    if (!this.selected.value.some(this.onStorey)) this.select(null);
    this.frame();
  }
}
