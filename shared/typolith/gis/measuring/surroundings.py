"""The roads, land use and places round each building, from OpenStreetMap."""

from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
import shapely
from numpy.typing import NDArray

from typolith.gis.measuring.nearby import local_sums, nearest
from typolith.learn.features import Floats, Ints, Mask

if TYPE_CHECKING:
    from typolith.gis.context.osm import Osm

Tags = dict[str, str]
"""The values of each key that mark a kind of thing, parted by spaces. "*" is any value."""

REACH = 500.0
STEP = 10.0
"""Lines and outlines become points about this many metres apart."""

ROADS: dict[str, Tags] = {
    "main_road": {"highway": "motorway trunk primary secondary"},
    "through_road": {"highway": "trunk primary secondary tertiary"},
    "street": {"highway": "residential living_street unclassified"},
    "service_road": {"highway": "service"},
    "parking_aisle": {"service": "parking_aisle drive-through"},
    "driveway": {"service": "driveway alley"},
    "track": {"highway": "track"},
    "footway": {"highway": "footway pedestrian path steps"},
    "railway": {"railway": "rail"},
}
PLACES: dict[str, Tags] = {
    "business": {
        "shop": "*",
        "office": "*",
        "craft": "*",
        "tourism": "hotel motel guest_house hostel",
        "amenity": "restaurant fast_food cafe bar pub bank fuel pharmacy car_wash car_rental cinema "
        "dentist doctors veterinary marketplace nightclub ice_cream",
    },
    "institution": {
        "amenity": "school kindergarten college university place_of_worship hospital townhall library police "
        "fire_station courthouse prison community_centre post_office social_facility",
        "landuse": "religious education institutional military",
        "military": "*",
    },
    "parking": {"amenity": "parking"},
    "housing_land": {"landuse": "residential"},
    "business_land": {"landuse": "commercial retail"},
    "industry": {
        "landuse": "industrial quarry landfill railway port",
        "man_made": "works wastewater_plant water_works storage_tank silo",
        "power": "plant substation generator",
        "aeroway": "aerodrome apron",
    },
    "farm": {"landuse": "farmyard farmland orchard vineyard meadow greenhouse_horticulture"},
    "recreation": {
        "leisure": "park pitch playground sports_centre stadium golf_course",
        "landuse": "cemetery",
    },
}


def osm_measures(boxes: Floats, osm: "Osm") -> pd.DataFrame:
    """Each building's gap to the nearest thing of each kind, negative inside one, and how many are near."""
    centres = np.ascontiguousarray(boxes[:, :2])
    buildings = shapely.STRtree(shapely.points(centres))
    columns = {}
    for kind, tags in ROADS.items():
        points, lengths = _along(_tagged(osm.lines, tags))
        columns[f"gap_to_{kind}"] = _gaps(boxes, points)
        columns[f"{kind}_nearby"] = local_sums(points, lengths[:, None], centres, 120)[:, 0]
    for kind, tags in PLACES.items():
        spots, areas = shapely.get_coordinates(_tagged(osm.points, tags)), _tagged(osm.areas, tags)
        gaps = _gaps(boxes, np.vstack([spots, _along(shapely.boundary(areas))[0]]))
        area, building = buildings.query(areas, predicate="contains")
        site = np.full(len(boxes), np.inf)
        np.minimum.at(site, building, shapely.area(areas)[area])
        inside = np.isfinite(site)
        columns[f"gap_to_{kind}"] = np.where(inside, -1 - gaps, gaps)
        columns[f"area_of_{kind}"] = np.where(inside, site, 0)
        spots = np.vstack([spots, shapely.get_coordinates(shapely.centroid(areas))])
        columns[f"{kind}_nearby"] = local_sums(spots, np.ones((len(spots), 1)), centres, 200)[:, 0]
    return pd.DataFrame(columns, dtype=np.float32).add_prefix("osm_")


def _tagged(things: pd.DataFrame, tags: Tags) -> NDArray[np.object_]:
    wanted: Mask = np.zeros(len(things), bool)
    for key, values in tags.items():
        wanted |= (things[key].notna() if values == "*" else things[key].isin(values.split())).to_numpy()
    return np.asarray(things.geometry, dtype=object)[wanted]


def _along(lines: NDArray[np.object_]) -> tuple[Floats, Floats]:
    """Points along these lines, and the metres that each stands for."""
    xy, line = shapely.get_coordinates(shapely.get_parts(lines), return_index=True)
    joined = line[1:] == line[:-1]
    starts, edges = xy[:-1][joined], np.diff(xy, axis=0)[joined]
    lengths = np.hypot(*edges.T)
    pieces = np.ceil(lengths / STEP).astype(int)
    edge: Ints = np.repeat(np.arange(len(edges)), pieces)
    share = (np.arange(len(edge)) - (pieces.cumsum() - pieces)[edge] + 0.5) / pieces[edge]
    return starts[edge] + edges[edge] * share[:, None], lengths[edge] / pieces[edge]


def _gaps(boxes: Floats, points: Floats) -> Floats:
    """The distance from each box to the point that is nearest its centre."""
    _, which = nearest(points, boxes[:, :2], 1, REACH)
    dx, dy = (np.vstack([points, [np.nan, np.nan]])[which[:, 0]] - boxes[:, :2]).T
    _, _, cos, sin, half_length, half_width = boxes.T
    along, across = np.abs(dx * cos + dy * sin) - half_length, np.abs(dy * cos - dx * sin) - half_width
    return np.nan_to_num(np.hypot(np.maximum(along, 0), np.maximum(across, 0)), nan=REACH)
