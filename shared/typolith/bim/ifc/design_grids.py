"""Placement on a design grid, as in "the column at C-4": where two axes cross, each moved by an offset."""

import numpy as np
from numpy.typing import NDArray

from typolith.bim.ifc.entities import Entity, many, one, value

Points = NDArray[np.float64]


def grid_of(placement: Entity) -> Entity | None:
    axes = many(one(placement, "PlacementLocation"), "IntersectingAxes")
    rows = (getattr(axis, row, ()) for axis in axes for row in ("PartOfU", "PartOfV", "PartOfW"))
    return next((grid for grids in rows for grid in grids), None)


def frame_on_grid(placement: Entity, metres: float) -> Points | None:
    """The 4 × 4 frame within its grid's. None unless the axes are straight and cross."""
    towards = one(placement, "PlacementRefDirection")
    try:
        origin, forward = _crossing(one(placement, "PlacementLocation"))
        if towards is not None:
            is_direction = towards.is_a() == "IfcDirection"
            forward = _unit(_plan(towards) if is_direction else (_crossing(towards)[0] - origin)[:2])
    except (ValueError, TypeError, IndexError):
        return None
    frame = np.eye(4)
    frame[:2, :2], frame[:3, 3] = np.column_stack([forward, _left(forward)]), origin * metres
    return frame


def _crossing(intersection: Entity | None) -> tuple[Points, Points]:
    """The point, and the direction of the first axis. An offset is to the left of its axis."""
    offsets = np.array([*(value(intersection, "OffsetDistances") or ()), 0, 0, 0], float)
    points, directions = zip(*map(_axis, many(intersection, "IntersectingAxes")), strict=True)
    normals = np.array([_left(direction) for direction in directions])
    plan = np.linalg.solve(normals, (normals * points).sum(axis=1) + offsets[:2])
    return np.append(plan, offsets[2]), directions[0]


def _axis(axis: Entity) -> tuple[Points, Points]:
    """A point on it, and its direction."""
    curve, sense = one(axis, "AxisCurve"), -1 if value(axis, "SameSense") is False else 1
    if curve is not None and curve.is_a() == "IfcTrimmedCurve":
        curve, sense = one(curve, "BasisCurve"), -sense if value(curve, "SenseAgreement") is False else sense
    if (start := one(curve, "Pnt")) is not None:
        return _plan(start), sense * _unit(_plan(one(one(curve, "Dir"), "Orientation")))
    listed = value(one(curve, "Points"), "CoordList")
    points = np.array(listed or [_plan(point) for point in many(curve, "Points")], float)[:, :2]
    direction, length = _unit(points[-1] - points[0]), np.hypot(*(points[-1] - points[0]))
    if np.abs((points - points[0]) @ _left(direction)).max() > 1e-6 * length:
        raise ValueError("a bent axis")
    return points[0], sense * direction


def _plan(entity: Entity | None) -> Points:
    return np.array(value(entity, 0)[:2], float)


def _unit(vector: Points) -> Points:
    if not (length := np.hypot(*vector)) > 0:
        raise ValueError("no direction")
    return vector / length


def _left(direction: Points) -> Points:
    return np.array([-direction[1], direction[0]])
