/** The label sources that were found, to choose one. */

import { useState } from "preact/hooks";

import type { Inspection, LabelSource, Options } from "../api/types";
import { number, percent } from "../wording";

const FIRST = 4;
const CLASSES = {
  3: "Residential, Commercial and Other",
  2: "Residential and Other",
  8: "The eight of USA Structures",
  own: "My own, as they are written",
};

/** `earlier` holds the options of the job that this one follows. */
export function Sources({ inspection, earlier }: { inspection: Inspection; earlier: Options | undefined }) {
  const { sources, kind } = inspection;
  const known = sources.find(({ source }) => source === earlier?.label);
  const [chosen, setChosen] = useState(
    known?.source ?? inspection.default_source ?? sources[0]?.source ?? "",
  );
  const [showsAll, setShowsAll] = useState(false);
  const [detail, setDetail] = useState(
    String(kind === "elements" ? (earlier?.level ?? "") : (earlier?.classes ?? 3)),
  );
  const shown = sources.filter(({ source }, index) => showsAll || index < FIRST || source === chosen);
  const levels = sources.find(({ source }) => source === chosen)?.levels ?? [];
  const radio = (value: string) => (
    <input
      type="radio"
      name="label"
      value={value}
      checked={chosen === value}
      onChange={() => setChosen(value)}
    />
  );
  const select = {
    value: detail,
    onChange: (event: Event) => setDetail((event.target as HTMLSelectElement).value),
  };

  return (
    <>
      {shown.map((source) => (
        <label class="source" key={source.source}>
          {radio(source.source)}
          <Source {...source} />
        </label>
      ))}
      <label class="source">
        {radio("")}
        <span>
          <strong>{sources.length ? "None of these" : "No labels were found in these files"}</strong>
          <small>
            Add a {kind === "elements" ? "table" : "layer"} of labels below, or choose an earlier model.
          </small>
        </span>
      </label>
      {shown.length < sources.length && (
        <button type="button" class="link" onClick={() => setShowsAll(true)}>
          Show {sources.length - shown.length} more
        </button>
      )}
      <div class="fields">
        {levels.length > 1 && (
          <label class="field">
            Level of detail
            <select name="level" {...select}>
              <option value="">As labelled</option>
              {levels.map((count, index) => (
                <option value={index + 1}>
                  Level {index + 1}: {count} categories
                </option>
              ))}
            </select>
          </label>
        )}
        {kind === "buildings" && (
          <label class="field">
            Classes
            <select name="classes" {...select}>
              {Object.entries(CLASSES).map(([value, name]) => (
                <option value={value}>{name}</option>
              ))}
            </select>
          </label>
        )}
        {kind === "buildings" && !chosen && (
          <label class="field">
            The layer's column of labels
            <input name="column" placeholder="Found by itself if left empty" />
          </label>
        )}
      </div>
    </>
  );
}

function Source({ source, labelled, coverage, categories, largest }: LabelSource) {
  return (
    <>
      <span class="cut">
        <strong>{source}</strong>
        <small class="cut">
          {largest.map(({ label, title }) => (title ? `${label} (${title})` : label)).join(" · ")}
        </small>
      </span>
      <span class="coverage">
        <progress value={coverage} aria-hidden="true" />
        <small>
          {number(labelled)} labelled ({percent(coverage)}), {number(categories)}{" "}
          {categories === 1 ? "category" : "categories"}
        </small>
      </span>
    </>
  );
}
