import { number } from "../wording";
import { classColour } from "./colours";
import type { View } from "./view";

export function FloodTotals({ view }: { view: View }) {
  return view.summary.flood.length ? (
    <>
      <h3>In the 100-year flood zone</h3>
      <table>
        <thead>
          <tr>
            <th>Class</th>
            <th>Count</th>
            <th>95% interval</th>
          </tr>
        </thead>
        <tbody>
          {view.summary.flood.map(({ occupancy, count, low, high }) => (
            <tr>
              <td>
                <i class="swatch" style={{ background: classColour(view, occupancy) }} />
                {occupancy}
              </td>
              <td>{number(count)}</td>
              <td class="muted">{low === high ? "" : `${number(low)}–${number(high)}`}</td>
            </tr>
          ))}
        </tbody>
      </table>
      <small>Retraining brings your decisions into these totals.</small>
    </>
  ) : null;
}
