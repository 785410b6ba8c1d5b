/** The map's layers. It has no tiles, fonts or sprites, so it asks nothing of the internet. */

import type { FeatureCollection } from "geojson";
import type { ExpressionSpecification, LayerSpecification, StyleSpecification } from "maplibre-gl";

/** Farther out a house is smaller than a pixel, and is drawn as a dot. */
const OUTLINE_ZOOM = 13.5;
const INK = "#14202B";

/** A feature has the colour that it was loaded with, unless its state holds a newer one. */
const COLOUR: ExpressionSpecification = ["coalesce", ["feature-state", "colour"], ["get", "colour"]];
const IS_POINT: ExpressionSpecification = ["==", ["geometry-type"], "Point"];
const RADIUS: ExpressionSpecification = ["interpolate", ["linear"], ["zoom"], 9, 1.2, 13, 2, 15, 3.5, 18, 7];

/** The layers of all buildings, and what fades each. */
export const BUILDING_LAYERS = {
  dots: "circle-opacity",
  points: "circle-opacity",
  outlines: "fill-opacity",
} as const;
const NOTHING: FeatureCollection = { type: "FeatureCollection", features: [] };

export function mapStyle(zones: FeatureCollection, flood: string): StyleSpecification {
  const dot = { "circle-color": COLOUR, "circle-radius": RADIUS };
  const layers: LayerSpecification[] = [
    { id: "paper", type: "background", paint: { "background-color": "#ECF0F4" } },
    { id: "zones", type: "fill", source: "zones", paint: { "fill-color": flood, "fill-opacity": 0.14 } },
    { id: "banks", type: "line", source: "zones", paint: { "line-color": flood, "line-opacity": 0.5 } },
    { id: "dots", type: "circle", source: "centres", maxzoom: OUTLINE_ZOOM, paint: dot },
    { id: "points", type: "circle", source: "outlines", minzoom: OUTLINE_ZOOM, filter: IS_POINT, paint: dot },
    {
      id: "outlines",
      type: "fill",
      source: "outlines",
      minzoom: OUTLINE_ZOOM,
      paint: { "fill-color": COLOUR },
    },
    { id: "chosen", type: "fill", source: "selection", paint: { "fill-color": COLOUR } },
    { id: "rims", type: "line", source: "selection", paint: { "line-color": INK, "line-width": 2 } },
    {
      id: "chosen points",
      type: "circle",
      source: "selection",
      filter: IS_POINT,
      paint: { ...dot, "circle-stroke-color": INK, "circle-stroke-width": 2 },
    },
  ];
  const source = (data = NOTHING) => ({
    type: "geojson" as const,
    data,
    maxzoom: 17,
    buffer: 16,
    tolerance: 0.1,
  });
  const sources = { zones: source(zones), centres: source(), outlines: source(), selection: source() };
  return { version: 8, sources, layers, transition: { duration: 0 } };
}
