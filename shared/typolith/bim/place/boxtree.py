"""Trees of nested boxes, which find what a box or a ray meets without looking at everything.

A box is six numbers: its least x, y and z, then its greatest. Nodes lie depth first, and a node over
k boxes reserves 2k - 1 places, so a search skips a branch by adding to its position and needs no stack.
"""

import math
from typing import NamedTuple

import numpy as np
from numba import njit


class Forest(NamedTuple):
    """One tree per group of boxes. That of the group which starts at box s has its root at node 2s."""

    bounds: np.ndarray  # (nodes, 6)
    sizes: np.ndarray  # how many boxes are under each node
    items: np.ndarray  # for a node of size 1, which box it is


def forest(boxes: np.ndarray, starts: np.ndarray) -> Forest:
    """Trees over `boxes[starts[i] : starts[i + 1]]`."""
    nodes = 2 * len(boxes)
    trees = Forest(np.empty((nodes, 6)), np.zeros(nodes, np.int64), np.zeros(nodes, np.int64))
    roots, sizes = starts[:-1][np.diff(starts) > 0], np.diff(starts)
    trees.sizes[2 * roots], trees.items[2 * roots] = sizes[sizes > 0], roots
    _grow(np.ascontiguousarray(boxes, np.float64), np.arange(len(boxes)), *trees)
    return trees


@njit(cache=True, nogil=True)
def _grow(
    boxes: np.ndarray, order: np.ndarray, bounds: np.ndarray, sizes: np.ndarray, items: np.ndarray
) -> None:
    for node in range(len(sizes)):
        first, size = items[node], sizes[node]  # until it is split, a node holds its first place in `order`
        if size == 1:
            items[node] = order[first]
        elif size > 1:
            left = _split(boxes, order, first, first + size)
            sizes[node + 1], items[node + 1] = left, first
            sizes[node + 2 * left], items[node + 2 * left] = size - left, first + left
    for node in range(len(sizes) - 1, -1, -1):
        for axis in range(3):
            if sizes[node] == 1:
                bounds[node, axis], bounds[node, axis + 3] = (
                    boxes[items[node], axis],
                    boxes[items[node], axis + 3],
                )
            elif sizes[node] > 1:
                right = node + 2 * sizes[node + 1]
                bounds[node, axis] = min(bounds[node + 1, axis], bounds[right, axis])
                bounds[node, axis + 3] = max(bounds[node + 1, axis + 3], bounds[right, axis + 3])


@njit(cache=True, nogil=True)
def _split(boxes: np.ndarray, order: np.ndarray, start: int, stop: int) -> int:
    """Part the boxes across the middle of their centres' widest spread, and count those on the left."""
    widest, along, middle = 0.0, 0, 0.0
    for axis in range(3):
        low, high = math.inf, -math.inf
        for place in range(start, stop):
            centre = boxes[order[place], axis] + boxes[order[place], axis + 3]
            low, high = min(low, centre), max(high, centre)
        if high - low > widest:
            widest, along, middle = high - low, axis, (low + high) / 2
    if widest < 1e-6:
        return (stop - start) // 2
    left = start
    for place in range(start, stop):
        if boxes[order[place], along] + boxes[order[place], along + 3] < middle:
            order[left], order[place] = order[place], order[left]
            left += 1
    return left - start if start < left < stop else (stop - start) // 2


@njit(cache=True, nogil=True)
def overlapping(trees: Forest, root: int, box: np.ndarray, found: np.ndarray) -> int:
    """Write the boxes that meet `box` to `found`, until it is full, and count them."""
    bounds, sizes, items = trees
    node, end, count = root, root + 2 * sizes[root] - 1, 0
    while node < end and count < len(found):
        meets = True
        for axis in range(3):
            meets &= (bounds[node, axis] <= box[axis + 3]) & (bounds[node, axis + 3] >= box[axis])
        if meets and sizes[node] == 1:
            found[count] = items[node]
            count += 1
        node += 1 if meets else 2 * sizes[node] - 1
    return count


@njit(cache=True, nogil=True, error_model="numpy")
def crossed(trees: Forest, root: int, ray: np.ndarray, reach: float, found: np.ndarray) -> int:
    """Write the boxes that a ray (origin, direction) meets within `reach` to `found`, and count them."""
    bounds, sizes, items = trees
    origin = (ray[0, 0], ray[0, 1], ray[0, 2])
    slowness = (1 / (ray[1, 0] + 1e-30), 1 / (ray[1, 1] + 1e-30), 1 / (ray[1, 2] + 1e-30))
    node, end, count = root, root + 2 * sizes[root] - 1, 0
    while node < end:
        enter, leave = 0.0, reach
        for axis in range(3):
            a = (bounds[node, axis] - origin[axis]) * slowness[axis]
            b = (bounds[node, axis + 3] - origin[axis]) * slowness[axis]
            enter, leave = max(enter, min(a, b)), min(leave, max(a, b))
        if enter <= leave and sizes[node] == 1:
            found[count] = items[node]
            count += 1
        node += 1 if enter <= leave else 2 * sizes[node] - 1
    return count
