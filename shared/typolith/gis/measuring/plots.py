"""How regular a building's place is. Houses stand on plots of one size, among near copies of themselves."""

import numpy as np
from numba import njit

from typolith.learn.features import Floats, Ints

PLOT_REACH = 80.0
"""A plot is the ground that is nearer to a building's centre than to any other's, up to this many metres."""
DIRECTIONS = 16
UNLIKE = 4.0
"""The unlikeness of a neighbour that is not there."""


def plot_measures(
    centres: Floats, boxes: Floats, areas: Floats, perimeters: Floats, others: Ints
) -> dict[str, Floats]:
    """`others` lists each building's nearest, with `len(others)` where there are no more."""
    sizes = np.log(np.column_stack([areas, perimeters, boxes[:, 4:]]).clip(0.05))
    plot, offset, roundness = _plots(centres, boxes, others).T
    least, third, eighth = _unlikeness(sizes, centres, others).T
    around = _means(np.column_stack([np.log(plot), np.log(plot) ** 2, third]), others[:, :9])
    columns = {
        "plot_area": plot,
        "plot_cover": areas / plot,
        "plot_offset": offset,
        "plot_roundness": roundness,
        "typical_plot": around[:, 0],
        "relative_plot": np.log(plot) - around[:, 0],
        "plot_variety": np.sqrt(np.maximum(around[:, 1] - around[:, 0] ** 2, 0)),
        "unlike_likest": least,
        "unlike_third_likest": third,
        "unlike_eighth_likest": eighth,
        "typical_unlikeness": around[:, 2],
    }
    return {name: column.round(4) for name, column in columns.items()}


@njit(cache=True, nogil=True, error_model="numpy")
def _plots(centres: Floats, boxes: Floats, others: Ints) -> Floats:
    """Each plot's area, how far off its middle the building is, and its least radius over its greatest."""
    angles = np.arange(DIRECTIONS) * 2 * np.pi / DIRECTIONS
    cos, sin, nearness = np.cos(angles), np.sin(angles), np.empty(DIRECTIONS)
    found = np.empty((len(others), 3))
    for own in range(len(others)):
        nearness[:] = 1 / PLOT_REACH
        for other in others[own]:
            if other < len(others):
                dx, dy = centres[other, 0] - centres[own, 0], centres[other, 1] - centres[own, 1]
                if dx * dx + dy * dy > 0.25:
                    scale, east, north = 2 / (dx * dx + dy * dy), boxes[own, 2], boxes[own, 3]
                    u, v = (dx * east + dy * north) * scale, (dy * east - dx * north) * scale
                    for ray in range(DIRECTIONS):
                        nearness[ray] = max(nearness[ray], u * cos[ray] + v * sin[ray])
        squares = along = across = 0.0
        for ray in range(DIRECTIONS):
            radius = 1 / nearness[ray]
            squares += radius**2
            along, across = along + radius**3 * cos[ray], across + radius**3 * sin[ray]
        offset = np.sqrt(along**2 + across**2) / squares * 2 / 3
        found[own] = squares * np.pi / DIRECTIONS, offset, nearness.min() / nearness.max()
    return found


@njit(cache=True, nogil=True)
def _unlikeness(sizes: Floats, centres: Floats, others: Ints) -> Floats:
    """How far the sizes of the likest, the third and the eighth likest neighbour are from each one's own."""
    found, ranked = np.full((len(others), 3), np.nan), np.empty(8)
    for own in range(len(others)):
        if np.isnan(sizes[own, 0]):
            continue
        ranked[:] = UNLIKE
        for other in others[own]:
            if other < len(others) and not np.isnan(sizes[other, 0]):
                if centres[other, 0] == centres[own, 0] and centres[other, 1] == centres[own, 1]:
                    continue
                unlike = 0.0
                for size in range(sizes.shape[1]):
                    unlike += abs(sizes[other, size] - sizes[own, size])
                for rank in range(len(ranked)):
                    ranked[rank], unlike = min(ranked[rank], unlike), max(ranked[rank], unlike)
        found[own] = ranked[0], ranked[2], ranked[7]
    return found


@njit(cache=True, nogil=True, error_model="numpy")
def _means(values: Floats, others: Ints) -> Floats:
    """Over each building and its neighbours, of the values that they have."""
    means = np.empty(values.shape)
    for own in range(len(others)):
        for column in range(values.shape[1]):
            total = count = 0.0
            for other in others[own]:
                if other < len(others) and not np.isnan(values[other, column]):
                    total, count = total + values[other, column], count + 1
            means[own, column] = total / count
    return means
