import type { Kind } from "../api/types";

type Field = [option: string, name: string, hint: string, several?: boolean];

const FIELDS: Record<Kind, Field[]> = {
  elements: [
    ["labels", "Table of labels", "CSV or Excel with global_id and label, or a filled-in Excel export."],
    ["scheme", "Scheme", "CSV or Excel with the valid codes and their titles."],
  ],
  buildings: [
    ["flood", "Flood zones", "Polygons, such as FEMA's, for the totals."],
    ["osm", "OpenStreetMap extract", "Roads, land use and places nearby.", true],
    ["labels", "Layer of labels", "Points or polygons, joined by location."],
    ["roads", "Roads", "Lines with a class column."],
    ["impervious", "Imperviousness", "A raster in percent, such as NLCD's."],
    ["counties", "Counties", "They join the two Census tables."],
    ["acs", "American Community Survey", "Tables by county.", true],
    ["cbp", "County Business Patterns", "Tables by county.", true],
  ],
};

/** The further files that a kind of job can take. */
export function FileFields({ kind }: { kind: Kind }) {
  return (
    <section class="card">
      <h2>
        More files <small>optional</small>
      </h2>
      <div class="fields">
        {FIELDS[kind].map(([option, name, hint, several]) => (
          <label class="field">
            {name}
            <input type="file" name={option} multiple={several} />
            <small>{hint}</small>
          </label>
        ))}
      </div>
    </section>
  );
}
