"""Rank the things whose label would settle the most rows."""

import heapq

import numpy as np

from typolith.learn.features import Floats, Ints


def most_settling(settles: Floats, unsettled: Floats, count: int) -> tuple[Ints, Floats]:
    """The best candidates in turn, and how many more rows each is expected to settle.

    `settles[i, j]` is the chance that labelling candidate i settles group j, which holds
    `unsettled[j]` rows. A group that an earlier pick settles no longer counts for a later one.

    >>> settles = np.array([[1, 0.9, 0], [0.9, 1, 0], [0, 0, 1]])
    >>> most_settling(settles, np.array([10.0, 8.0, 3.0]), 2)[0].tolist()
    [0, 2]
    """
    left = unsettled.astype(float)
    # Gains only fall, so a stale one is an upper bound and most need no second look.
    queue = [(-round(float(gain), 4), candidate) for candidate, gain in enumerate(settles @ left)]
    heapq.heapify(queue)
    picks: list[int] = []
    gains: list[float] = []
    while queue and len(picks) < count:
        candidate = heapq.heappop(queue)[1]
        gain = round(float(settles[candidate] @ left), 4)
        if queue and gain < -queue[0][0]:
            heapq.heappush(queue, (-gain, candidate))
            continue
        picks.append(candidate)
        gains.append(gain)
        left *= 1 - settles[candidate]
    return np.array(picks, dtype=int), np.array(gains)
