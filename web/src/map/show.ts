/** Ties the map to the review, both ways. */

import { effect } from "@preact/signals";
import {
  type GeoJSONSource,
  Map as MapLibre,
  NavigationControl,
  ScaleControl,
  setWorkerUrl,
} from "maplibre-gl";
import "maplibre-gl/dist/maplibre-gl.css";
import workerUrl from "maplibre-gl/dist/maplibre-gl-worker.mjs?worker&url";

import { STATUSES } from "../review/groups";
import { loadGeometry } from "../review/view";
import type { Show } from "../review/Viewer";
import { collection, type FootprintArrays, Footprints } from "./footprints";
import { BUILDING_LAYERS, mapStyle } from "./style";

const STRAYS = 0.002;
/** In pixels: how far beside a small building a click still finds it. */
const REACH = 5;

setWorkerUrl(workerUrl);

export const show: Show = async (holder, session, shading, signal) => {
  const { view } = session;
  const footprints = new Footprints(await loadGeometry<FootprintArrays>(view));
  if (signal.aborted) return false;
  // What needs a look is drawn last, so that it lies on top.
  const urgency = view.rows.status.map((status) => -STATUSES.indexOf(status));
  const everyRow = footprints.placed().sort((a, b) => urgency[a]! - urgency[b]!);
  const whole = footprints.bounds(everyRow, STRAYS);
  const zones = view.flood_zones ?? [];
  const map = new MapLibre({
    container: holder,
    style: mapStyle(
      collection([...zones.keys()], (zone) => zones[zone]!),
      view.colours.flood,
    ),
    bounds: whole,
    fitBoundsOptions: { padding: 50, maxZoom: 17 },
    attributionControl: false,
    keyboard: false,
    dragRotate: false,
    maxPitch: 0,
    renderWorldCopies: false,
  });
  signal.addEventListener("abort", () => map.remove());
  map.addControl(new ScaleControl(), "bottom-right");
  map.addControl(new NavigationControl({ showCompass: false }), "bottom-right");
  await map.once("load");
  if (signal.aborted) return false;

  const source = (name: string) => map.getSource<GeoJSONSource>(name)!;
  const colours = shading.peek().shades.map(({ colour }) => colour);
  const coloured = (row: number) => ({ colour: colours[row] });
  const loading = [
    source("centres").setData(collection(everyRow, footprints.centre, coloured)),
    source("outlines").setData(collection(everyRow, footprints.outline, coloured)),
  ];

  const effects = [
    effect(() => {
      const { shades } = shading.value;
      for (const row of everyRow) {
        if (colours[row] === shades[row]!.colour) continue;
        colours[row] = shades[row]!.colour;
        for (const name of ["centres", "outlines"])
          map.setFeatureState({ source: name, id: row }, coloured(row));
      }
      source("selection").setData(
        collection(footprints.placed(session.selected.value), footprints.outline, coloured),
      );
    }),
    effect(() => {
      const visibility = session.isolated.value ? "none" : "visible";
      for (const [layer, opacity] of Object.entries(BUILDING_LAYERS)) {
        map.setLayoutProperty(layer, "visibility", visibility);
        map.setPaintProperty(layer, opacity, session.group.value ? 0.35 : 1);
      }
    }),
  ];
  signal.addEventListener("abort", () => effects.forEach((end) => end()));
  session.camera = {
    frame(rows) {
      const placed = footprints.placed(rows);
      if (!placed.length) return;
      const bounds = rows ? footprints.bounds(placed) : whole;
      map.fitBounds(bounds, { padding: rows ? 120 : 50, maxZoom: 17, linear: true, duration: 300 });
    },
    nudge: (right, up) => map.panBy([120 * right, -120 * up], { duration: 100 }),
    zoom: (steps) => map.zoomTo(map.getZoom() + steps / 2, { duration: 100 }),
  };

  map.on("click", ({ point: { x, y } }) => {
    const layers = [...Object.keys(BUILDING_LAYERS), "chosen", "chosen points"];
    const around = (reach: number) =>
      map.queryRenderedFeatures(
        [
          [x - reach, y - reach],
          [x + reach, y + reach],
        ],
        { layers },
      )[0];
    const hit = around(0) ?? around(REACH);
    session.select(hit ? Number(hit.id) : null);
  });
  await Promise.all(loading);
  return true;
};
