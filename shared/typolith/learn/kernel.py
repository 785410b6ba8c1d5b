"""Kernel ridge classification: a score for each class, near 1 for the right one and near 0 for the rest."""

import numpy as np
from scipy.linalg import cho_solve, cholesky
from scipy.linalg.lapack import get_lapack_funcs

from typolith.learn.features import Floats, Ints
from typolith.learn.similarity import Likeness, Singles

ALIGNMENT_ROWS = 400
ALIGNMENT_FLOOR = 0.05


class Ridge:
    """Solved for examples with this kernel, which is overwritten. `slack` is how loosely each is fitted."""

    def __init__(self, kernel: Singles, targets: Ints, slack: Floats, class_count: int) -> None:
        kernel[np.diag_indices(len(kernel))] += slack
        self._factor = cholesky(kernel.T, overwrite_a=True, check_finite=False)
        self._wanted = np.eye(class_count, dtype=np.float32)[targets]
        self.coefficients = np.ascontiguousarray(
            cho_solve((self._factor, False), self._wanted, check_finite=False)
        )

    def left_out_scores(self) -> Floats:
        """Each example's scores had it been left out, exactly, without solving again."""
        inverse = get_lapack_funcs("trtri", (self._factor,))(self._factor)[0]
        return self._wanted - self.coefficients / np.einsum("ij,ij->i", inverse, inverse)[:, None]


def aligned_weights(
    likeness: dict[str, Likeness],
    prior: dict[str, float],
    rows: Ints,
    targets: Ints,
    groups: Ints,
    weights: Floats,
) -> dict[str, float]:
    """Each aspect's share of the kernel: more where being alike in it goes with having the same label.

    Only pairs from different groups count, since copies agree in everything.
    """
    rows = rows[np.sort(np.argsort(-weights[rows], kind="stable")[: 4 * ALIGNMENT_ROWS])]
    rows = rows[:: -(-len(rows) // ALIGNMENT_ROWS)]
    pairs = (np.outer(weights[rows], weights[rows]) * (groups[rows, None] != groups[rows])).ravel()
    pairs = (pairs / max(pairs.sum(), 1e-12)).astype(np.float32)
    same = (targets[rows, None] == targets[rows]).ravel().astype(np.float32)
    same -= pairs @ same
    same_variance = max(pairs @ same**2, 1e-6)
    shares = {}
    for name, weight in prior.items():
        alike = likeness[name].between(rows, rows).ravel()
        alike -= pairs @ alike
        weighted = pairs * alike
        correlation = weighted @ same / np.sqrt(max(weighted @ alike, 1e-6) * same_variance)
        shares[name] = weight * (max(float(correlation), 0) + ALIGNMENT_FLOOR) ** 1.5
    return normalised(shares)


def normalised(weights: dict[str, float]) -> dict[str, float]:
    total = sum(weights.values())
    return {name: round(weight / total, 5) for name, weight in weights.items()}
