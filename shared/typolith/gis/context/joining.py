"""Which features of a label layer belong to which footprints, by location alone."""

import numpy as np
import pandas as pd
import shapely

from typolith.gis.tiles import Footprints, Geometries, Tile

SNAP = 10.0
"""Metres by which a feature's centre may miss a footprint."""


def matches(shapes: Geometries, outlines: Footprints, tiles: list[Tile]) -> pd.DataFrame:
    """Pairs of `feature` and `row`, and whether the feature was `snapped` to a footprint that it missed.

    A polygon belongs to the footprints whose middle it covers, as a parcel does. A point, or a polygon that
    covers no middle, belongs to the footprint under its own middle, or else to the nearest.
    """
    pairs = []
    for tile in tiles:
        features, near = tile.near(shapes)
        footprints = tile.footprints(outlines).geometries
        middles = shapely.STRtree(shapely.point_on_surface(footprints))
        covering, covered = middles.query(near, predicate="intersects")
        rest = np.setdiff1d(np.arange(len(near)), covering)
        (loose, nearest), gaps = shapely.STRtree(footprints).query_nearest(
            shapely.point_on_surface(near[rest]), SNAP, return_distance=True
        )
        feature, footprint = np.concatenate([covering, rest[loose]]), np.concatenate([covered, nearest])
        snapped = np.concatenate([np.zeros(len(covering), dtype=bool), gaps > 0])
        own = footprint < len(tile.rows)
        pairs.append(
            pd.DataFrame(
                {"feature": features[feature[own]], "row": tile.rows[footprint[own]], "snapped": snapped[own]}
            )
        )
    return pd.concat(pairs, ignore_index=True)
