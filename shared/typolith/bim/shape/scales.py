"""Scales that suit learners: no long tails, and no jumps where a value is lost in rounding."""

import numpy as np

Columns = dict[str, np.ndarray]

TINY = 1e-3  # m: sizes under this are all alike


def log_size(metres: np.ndarray, dimensions: int = 1) -> np.ndarray:
    """The log of a length, an area or a volume."""
    return np.log(metres + TINY * 0.01 ** (dimensions - 1))


def root(share: np.ndarray) -> np.ndarray:
    """A square root that keeps the sign and is not steep at zero. It spreads out the small shares.

    >>> root(np.array([0.0, -0.25, 1.0])).round(2).tolist()
    [0.0, -0.47, 0.97]
    """
    return np.sign(share) * (np.sqrt(np.abs(share) + 1e-3) - np.sqrt(1e-3))


def named(pattern: str, names: list[str], values: np.ndarray) -> Columns:
    """The columns of `values`, each under its name put into the pattern."""
    return {pattern.format(name): column for name, column in zip(names, values.T, strict=True)}
