/** Trade how much is auto-classified for how much of that is right. */

import { useEffect, useState } from "preact/hooks";

import { number, percent } from "../wording";
import { statusesAt } from "./groups";
import type { Session } from "./session";

export function PrecisionSlider({ session, stops }: { session: Session; stops: number[] }) {
  const { view } = session;
  const [precision, setPrecision] = useState(session.precision.value);
  // The figures follow the hand. The list and the map, which take longer, follow when it rests.
  useEffect(() => {
    const timer = setTimeout(() => (session.precision.value = precision), 120);
    return () => clearTimeout(timer);
  }, [precision]);

  let [unlabelled, accepted, right] = [0, 0, 0];
  statusesAt(view, precision).forEach((status, row) => {
    if (status === "accepted" || status === "review") unlabelled++;
    if (status === "accepted") [accepted, right] = [accepted + 1, right + view.rows.confidence[row]!];
  });
  if (!unlabelled) return null;
  const asked = percent(precision, 1).replace(".0", "");
  return (
    <>
      <h3>Coverage against precision</h3>
      <label class="slider">
        <span>
          At least <strong>{asked}</strong> of each class right
        </span>
        <input
          type="range"
          max={stops.length - 1}
          value={stops.indexOf(precision)}
          aria-valuetext={asked}
          onInput={(event) => setPrecision(stops[event.currentTarget.valueAsNumber]!)}
        />
      </label>
      <dl class="facts">
        <div>
          <dd>{percent(accepted / unlabelled)}</dd>
          <dt>
            auto-classified: {number(accepted)} of {number(unlabelled)} unlabelled
          </dt>
        </div>
        <div>
          <dd>{accepted ? percent(right / accepted, 1) : "–"}</dd>
          <dt>of those are expected to be right</dt>
        </div>
      </dl>
      {precision !== view.summary.precision && <small>This is a preview. Retrain to keep it.</small>}
    </>
  );
}
