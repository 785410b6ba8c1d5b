"""Well-known binary into valid, flat geometry.

Nearly every footprint is one simple ring. Those are read and checked straight from the bytes, and only
the rest become GEOS objects.
"""

import struct

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import shapely
from numba import njit
from numpy.typing import NDArray

from typolith.gis.tiles import Footprints, Geometries, areas_and_centres
from typolith.learn.features import Floats, Ints, Mask

POINT, POLYGON, MULTIPOLYGON = 1, 3, 6
LONGEST_CHECKED_RING = 200
"""Vertices up to which comparing all pairs of edges is quicker than GEOS."""

Bytes = NDArray[np.uint8]


def to_footprints(wkb: pa.LargeBinaryArray) -> tuple[Footprints, Mask]:
    """Valid footprints in the same coordinates, and which of them needed repair.

    A polygon that encloses nothing becomes a point. Lines, like missing geometry, have no centre.
    """
    footprints, plain = _parsed(wkb)
    simple = _plainly_valid(footprints.xy, footprints.ring_starts, footprints.row_rings)
    doubtful = ~(plain & simple)
    repaired = np.zeros(len(wkb), dtype=bool)
    if doubtful.any():
        shapes, salvaged = _read(wkb.filter(doubtful))
        repaired[doubtful] = salvaged | (~shapely.is_valid(shapes) & ~shapely.is_missing(shapes))
        if repaired.any() or not plain.all():
            mended = shapely.to_wkb(_polygons_or_points(shapes), byte_order=1)
            footprints, _ = _parsed(pc.replace_with_mask(wkb, doubtful, pa.array(mended, wkb.type)))
    return footprints, repaired & np.isfinite(footprints.centres[:, 0])


def to_shapes(wkb: pa.LargeBinaryArray) -> Geometries:
    """Flat shapely geometry, perhaps invalid, with None for what cannot be read."""
    return _read(wkb)[0]


def valid(shapes: Geometries) -> Geometries:
    """The shapes, with each invalid polygon replaced by the area that its rings enclose."""
    shapes = shapes.copy()
    invalid = ~shapely.is_valid(shapes)
    shapes[invalid] = shapely.make_valid(shapes[invalid], method="structure", keep_collapsed=False)
    return shapes


def type_codes(wkb: pa.LargeBinaryArray) -> set[int]:
    """The geometry types that occur. Those with heights are 1000 more than the flat ones."""
    starts = pc.unique(pc.binary_slice(wkb.drop_null(), 0, 5)).to_pylist()
    return {int.from_bytes(start[1:], "little" if start[0] else "big") for start in starts if start}


def _read(wkb: pa.LargeBinaryArray) -> tuple[Geometries, Mask]:
    blobs = wkb.to_numpy(zero_copy_only=False)
    with np.errstate(invalid="ignore"):
        shapes = shapely.from_wkb(blobs, on_invalid="ignore")
    salvaged = shapely.is_missing(shapes) & wkb.is_valid().to_numpy(zero_copy_only=False)
    for row in np.flatnonzero(salvaged):
        try:
            shapes[row] = shapely.MultiPolygon(_sound_polygons(blobs[row], 0)[0])
        except (struct.error, ValueError, IndexError, RecursionError, shapely.errors.GEOSException):
            shapes[row] = None
    raised = shapely.has_z(shapes) | shapely.has_m(shapes)
    shapes[raised] = shapely.force_2d(shapes[raised])
    coordinates, owners = shapely.get_coordinates(shapes, return_index=True)
    shapes[owners[~np.isfinite(coordinates).all(axis=1)]] = None
    shapes[shapely.is_empty(shapes)] = None
    return shapes, salvaged


def _sound_polygons(blob: bytes, at: int) -> tuple[list[shapely.Polygon], int]:
    """The polygons without their degenerate rings, for one of which GEOS refuses the whole geometry."""
    order = "<" if blob[at] else ">"
    code, count = struct.unpack_from(f"{order}II", blob, at + 1)
    at += 9
    polygons = []
    if code % 1000 == MULTIPOLYGON:
        for _ in range(count):
            parts, at = _sound_polygons(blob, at)
            polygons += parts
    elif code % 1000 == POLYGON:
        width, rings = 2 + (code // 1000 + 1) // 2, []
        for _ in range(count):
            (length,) = struct.unpack_from(f"{order}I", blob, at)
            rings.append(np.frombuffer(blob, f"{order}f8", length * width, at + 4).reshape(-1, width)[:, :2])
            at += 4 + 8 * length * width
        if rings and len(rings[0]) >= 3:
            polygons.append(shapely.Polygon(rings[0], [ring for ring in rings[1:] if len(ring) >= 3]))
    else:
        raise ValueError("not a polygon")
    return polygons, at


def _polygons_or_points(shapes: Geometries) -> Geometries:
    mended = valid(shapes)
    mixed = shapely.get_type_id(mended) == shapely.GeometryType.GEOMETRYCOLLECTION
    mended[mixed] = shapely.buffer(mended[mixed], 0)  # keeps the polygons
    no_area = ~(shapely.area(mended) > 0)
    places = np.where(shapely.get_dimensions(shapes) == 1, None, shapes)
    mended[no_area] = shapely.centroid(places[no_area])
    return mended


def _parsed(wkb: pa.LargeBinaryArray) -> tuple[Footprints, Mask]:
    wkb = wkb.fill_null(b"")
    _, offsets, data = wkb.buffers()
    starts = np.frombuffer(offsets, np.int64, len(wkb) + 1, wkb.offset * 8)
    content = np.frombuffer(data or b"", np.uint8)
    starts.flags.writeable = content.flags.writeable = False  # numba compiles once for each kind of array
    vertices, ring_starts, ring_is_hole, row_rings, points, plain = _scan(content, starts)
    xy = vertices.view("<f8").reshape(-1, 2)
    centres = areas_and_centres(xy, ring_starts, ring_is_hole, row_rings)[1]
    is_point = plain & (np.diff(row_rings) == 0)
    centres[is_point] = points.view("<f8")[is_point]
    centres[~np.isfinite(centres).all(axis=1)] = np.nan
    return Footprints(xy, ring_starts, ring_is_hole, row_rings, centres), plain


@njit(cache=True, nogil=True)
def _count(data: Bytes, at: int, end: int) -> int:
    """The little-endian integer here, or -1 past the end."""
    if at + 4 > end:
        return -1
    return np.int64(data[at] + data[at + 1] * 2**8 + data[at + 2] * 2**16 + data[at + 3] * 2**24)


@njit(cache=True, nogil=True)
def _type(data: Bytes, at: int, end: int) -> int:
    return _count(data, at + 1, end) if at < end and data[at] == 1 else -1


@njit(cache=True, nogil=True)
def _scan_polygon(
    data: Bytes, at: int, end: int, vertices: Bytes, ring_starts: Ints, ring_is_hole: Mask, ring: int
) -> tuple[int, int]:
    """Copy one polygon's rings. Returns where it ends, or -1 if it is malformed, and the next ring."""
    count = _count(data, at + 5, end)
    if _type(data, at, end) != POLYGON or count < 1:
        return -1, ring
    at += 9
    for position in range(count):
        length = _count(data, at, end)
        if length < 4 or at + 4 + 16 * length > end:
            return -1, ring
        source, target = data[at + 4 : at + 4 + 16 * length], vertices[16 * ring_starts[ring] :]
        for i in range(len(source)):
            target[i] = source[i]
        ring_is_hole[ring] = position > 0
        ring_starts[ring + 1] = ring_starts[ring] + length
        at, ring = at + 4 + 16 * length, ring + 1
    return at, ring


@njit(cache=True, nogil=True)
def _scan(data: Bytes, starts: Ints) -> tuple[Bytes, Ints, Mask, Ints, Bytes, Mask]:
    """The rings and points of the rows that are plain: little-endian, flat points or (multi)polygons."""
    count, size = len(starts) - 1, starts[-1] - starts[0]
    vertices = np.empty(size, np.uint8)
    ring_starts, ring_is_hole = np.zeros(size // 68 + 2, np.int64), np.zeros(size // 68 + 1, np.bool_)
    row_rings, plain = np.zeros(count + 1, np.int64), np.zeros(count, np.bool_)
    points = np.full((count, 16), 255, np.uint8)  # NaN
    for row in range(count):
        at, end, ring = starts[row], starts[row + 1], row_rings[row]
        code, parts = _type(data, at, end), 1
        if code == POINT and end - at == 21:
            for i in range(16):
                points[row, i] = data[at + 5 + i]
            at, parts = end, 0
        elif code == MULTIPOLYGON:
            at, parts = at + 9, _count(data, at + 5, end)
        while parts > 0 and 0 <= at < end:
            at, ring = _scan_polygon(data, at, end, vertices, ring_starts, ring_is_hole, ring)
            parts -= 1
        plain[row] = at == end
        row_rings[row + 1] = ring if plain[row] else row_rings[row]
    rings = row_rings[-1]
    used = vertices[: 16 * ring_starts[rings]]
    return used, ring_starts[: rings + 1].copy(), ring_is_hole[:rings].copy(), row_rings, points, plain


@njit(cache=True, nogil=True)
def _turn(xy: Floats, a: int, b: int, c: int) -> float:
    return (xy[b, 0] - xy[a, 0]) * (xy[c, 1] - xy[a, 1]) - (xy[b, 1] - xy[a, 1]) * (xy[c, 0] - xy[a, 0])


@njit(cache=True, nogil=True)
def _apart(xy: Floats, a: int, b: int) -> bool:
    """Whether the edges that begin at these vertices surely do not meet."""
    for axis in range(2):
        p, q, r, s = xy[a, axis], xy[a + 1, axis], xy[b, axis], xy[b + 1, axis]
        if max(p, q) < min(r, s) or max(r, s) < min(p, q):
            return True
    return (
        _turn(xy, a, a + 1, b) * _turn(xy, a, a + 1, b + 1) > 0
        or _turn(xy, b, b + 1, a) * _turn(xy, b, b + 1, a + 1) > 0
    )


@njit(cache=True, nogil=True)
def _plainly_valid(xy: Floats, ring_starts: Ints, row_rings: Ints) -> Mask:
    """Which rows have no ring, or one short closed ring that never meets itself."""
    sure = np.zeros(len(row_rings) - 1, np.bool_)
    for row in range(len(sure)):
        rings = row_rings[row + 1] - row_rings[row]
        if rings != 1:
            sure[row] = rings == 0
            continue
        first, last = ring_starts[row_rings[row]], ring_starts[row_rings[row] + 1] - 1
        closed = xy[first, 0] == xy[last, 0] and xy[first, 1] == xy[last, 1]
        flat_triangle = last - first == 3 and _turn(xy, first, first + 1, first + 2) == 0
        simple = closed and not flat_triangle and last - first <= LONGEST_CHECKED_RING
        for a in range(first, last):
            simple = simple and np.isfinite(xy[a, 0] + xy[a, 1])
            if not simple:
                break
            for b in range(a + 2, last - (a == first)):
                simple &= _apart(xy, a, b)
        sure[row] = simple
    return sure
