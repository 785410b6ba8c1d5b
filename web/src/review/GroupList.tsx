/** The tabs, the search, and a list that holds only the groups in sight. */

import { useLayoutEffect, useRef, useState } from "preact/hooks";

import type { Status } from "../api/types";
import { Icon } from "../parts/Icon";
import { Empty } from "../parts/states";
import { counted, number, percent, STATUS_NAMES } from "../wording";
import { classColour, statusCounts } from "./colours";
import { type Group, nameOfGroup } from "./groups";
import { shownTabs } from "./keys";
import type { Session } from "./session";
import { named } from "./view";

const ROW_HEIGHT = 58;
const NOTHING: Record<Status, string> = {
  review: "The model is sure enough of everything that has no label.",
  suspect: "Nothing speaks against any label.",
  accepted: "No prediction was sure enough. Decide on a few groups, and retrain.",
  given: "The input has no labels.",
  skipped: "Every row has a prediction.",
};

export function GroupList({ session }: { session: Session }) {
  const listed = session.listed.value;
  const isFiltered = session.found.value || session.storey.value !== null;
  return (
    <section class="groups" aria-label="Groups">
      <Tabs session={session} />
      <label class="search">
        <Icon name="search" />
        <input
          type="search"
          aria-label="Search"
          placeholder={
            session.view.rows.area ? "Search classes, names, rows" : "Search types, codes, GlobalIds"
          }
          value={session.query.value}
          onInput={(event) => (session.query.value = event.currentTarget.value)}
          onKeyDown={(event) => {
            if (!["Enter", "ArrowDown", "Escape"].includes(event.key)) return;
            event.currentTarget.blur();
            if (event.key === "Escape") session.query.value = "";
            else session.visitGroup(session.listed.value[0] ?? [...session.tabs.value.values()].flat()[0]);
          }}
        />
        <kbd>/</kbd>
      </label>
      {listed.length ? (
        <List session={session} listed={listed} key={session.tab.value} />
      ) : isFiltered ? (
        <Empty icon="search" title="No match in this tab">
          Try another tab, other words or all storeys.
        </Empty>
      ) : (
        <Empty icon="check" title="Nothing here">
          {NOTHING[session.tab.value]}
        </Empty>
      )}
      <footer>
        {counted(listed.length, "group")}, {number(listed.filter(session.isOpen).length)} undecided
      </footer>
    </section>
  );
}

function Tabs({ session }: { session: Session }) {
  const counts = statusCounts(session, [...session.tabs.value.values()].flat());
  return (
    <div class="tabs" role="tablist">
      {shownTabs(session).map((status) => (
        <button
          role="tab"
          aria-selected={session.tab.value === status}
          style={{ "--colour": session.view.colours.status[status] }}
          onClick={() => session.showTab(status)}
        >
          <span>{STATUS_NAMES[status]}</span> <strong>{number(counts[status])}</strong>
        </button>
      ))}
    </div>
  );
}

function List({ session, listed }: { session: Session; listed: Group[] }) {
  const list = useRef<HTMLDivElement>(null);
  const [top, setTop] = useState(0);
  const selected = listed.indexOf(session.group.value!);
  useLayoutEffect(() => {
    const element = list.current!;
    const highest = Math.max(0, selected) * ROW_HEIGHT;
    const lowest = highest + 2 * ROW_HEIGHT - element.clientHeight;
    element.scrollTop = Math.min(highest, Math.max(lowest, element.scrollTop));
    setTop(element.scrollTop);
  }, [selected, listed]);
  const first = Math.max(0, Math.floor(top / ROW_HEIGHT) - 5);
  const inSight = listed.slice(first, first + Math.ceil(screen.height / ROW_HEIGHT) + 10);
  return (
    <div
      class="list"
      ref={list}
      role="listbox"
      tabIndex={0}
      aria-label={STATUS_NAMES[session.tab.value]}
      aria-activedescendant={selected < 0 ? undefined : `group-${selected}`}
      onScroll={(event) => setTop(event.currentTarget.scrollTop)}
    >
      <div style={{ height: `${listed.length * ROW_HEIGHT}px`, paddingTop: `${first * ROW_HEIGHT}px` }}>
        {inSight.map((group, index) => (
          <div
            key={group.rows[0]}
            id={`group-${first + index}`}
            role="option"
            aria-selected={first + index === selected}
            aria-posinset={first + index + 1}
            aria-setsize={listed.length}
            style={{ height: `${ROW_HEIGHT}px` }}
            onClick={() => session.visitGroup(group)}
          >
            <Entry session={session} group={group} />
          </div>
        ))}
      </div>
    </div>
  );
}

function Entry({ session, group }: { session: Session; group: Group }) {
  const { view } = session;
  const first = group.rows[0]!;
  const decision = session.isOpen(group) ? undefined : session.decisions.byRow.value.get(first)!;
  const [own, predicted] = [view.rows.label[first]!, view.rows.predicted[first]!];
  const label = decision?.label ?? (group.status === "suspect" ? predicted : own || predicted);
  return (
    <>
      <strong class={`cut ${decision ? "muted" : ""}`}>{nameOfGroup(view, group)}</strong>
      <span class="count">×{number(group.rows.length)}</span>
      <small class="cut">
        {!decision && group.status === "suspect" && `${own} → `}
        <i class="swatch" style={{ background: classColour(view, label) }} />
        {named(view, label) || (decision ? `Not ${decision.rejected}` : "No suggestion")}
      </small>
      {decision ? (
        <small class={`verdict ${label ? "" : "rejected"}`}>
          <Icon name={label ? "check" : "cross"} /> {label ? "Decided" : "Rejected"}
        </small>
      ) : (
        <small>{label && label === predicted && percent(group.confidence)}</small>
      )}
    </>
  );
}
