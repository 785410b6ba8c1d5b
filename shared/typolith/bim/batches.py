"""Running compiled loops on every core."""

import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Result = TypeVar("Result")

BATCH = 128


def in_batches(work: Callable[[range], Result], count: int) -> list[Result]:
    """The results of `work` on consecutive ranges that cover `count` items; at least one, perhaps empty.

    The ranges do not depend on the number of cores, so neither do the results.

    >>> in_batches(len, 300)
    [128, 128, 44]
    """
    ranges = [range(start, min(start + BATCH, count)) for start in range(0, max(count, 1), BATCH)]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        return list(pool.map(work, ranges))
