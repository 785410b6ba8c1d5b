"""Boosted trees for one common class and several rare ones: the buildings' default learner.

It asks two questions: is it the commonest class, and if not, which? Only the rare rows teach the
second, so it is cheap. Each member of the committee leaves out one fold, and so can judge that fold's labels.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from typolith.learn.features import Features, Floats, Ints
from typolith.learn.learner import Fitted, Prediction, Training
from typolith.learn.lightgbm_api import Handle, binned, grow
from typolith.learn.splits import grouped_folds
from typolith.learn.trees import Tree, check_forest, forest_of, forest_sums
from typolith.threads import map_threads

OPTIONS = {
    "max_bin": 63,
    "min_data_in_bin": 1,
    "bin_construct_sample_cnt": 4000,
    "feature_pre_filter": False,
    "enable_bundle": False,
    "is_enable_sparse": False,
    "feature_fraction": 0.25,
    "extra_trees": True,
    "min_sum_hessian_in_leaf": 0.1,
    "max_delta_step": 3,
}
BALANCE = 0.5
"""Classes are weighted by their share to the minus this power, and the probabilities corrected for it."""
ALL = -1
"""In place of a member's number: the mean of all."""


@dataclass(frozen=True)
class Effort:
    rounds: int = 150
    leaves: int = 16
    rate: float = 0.12
    shrinkage: float = 12.0


def fit(training: Training) -> Fitted:
    folds = grouped_folds(training.groups, training.targets, 3)
    weights = np.ones(len(folds))
    return fit_committee(training.features, training.targets, weights, training.class_count, folds, Effort())


def fit_committee(
    features: Features, targets: Ints, weights: Floats, class_count: int, folds: Ints, effort: Effort
) -> Fitted:
    """Member n learns from all rows but those of fold n. If there is only one fold, it has them all."""
    names, totals = list(features.numbers), np.bincount(targets, weights, class_count)
    class_weights = ((totals + 1) / (totals.max() + 1)) ** -BALANCE
    weights = weights * class_weights[targets]
    commonest, members = int(totals.argmax()), int(folds.max()) + 1
    answers = np.where(targets == commonest, 0, targets + (targets < commonest))

    with binned(features.matrix(names), OPTIONS) as data:

        def trees(job: tuple[bool, int]) -> list[Tree]:
            second, member = job
            rows = np.flatnonzero(((folds != member) | (folds == member).all()) & (answers >= second))
            return _question(data, rows, answers[rows], weights[rows], second, member, class_count, effort)

        jobs = [(second, member) for second in (False, True)[: class_count - 1] for member in range(members)]
        grown = map_threads(trees, jobs)
    member_of_tree = np.repeat([member for _, member in jobs], [len(found) for found in grown])
    return Fitted(
        "boosted",
        class_count,
        {"features": names, "commonest": commonest, "members": members},
        forest_of([tree for found in grown for tree in found])
        | {"member": member_of_tree.astype(np.int32), "class_weights": class_weights},
    )


def _question(
    data: Handle,
    rows: Ints,
    answers: Ints,
    weights: Floats,
    second: bool,
    member: int,
    class_count: int,
    effort: Effort,
) -> list[Tree]:
    """Output 0 is the log odds against the commonest class. The others score the remaining classes."""
    if not len(rows):
        return []
    outputs, rounds, rate = np.eye(class_count), effort.rounds, effort.rate
    objective: dict[str, object] = {"objective": "binary"}
    if not second:
        answers, outputs = answers.clip(max=1), outputs[:1]
    elif class_count == 3:
        answers, outputs = answers - 1, outputs[2:]
    else:
        answers, outputs = answers - 1, outputs[1:]
        objective = {"objective": "multiclass", "num_class": class_count - 1}
        rounds, rate = (rounds, rate) if class_count <= 8 else (rounds // 3, rate * 2)
    options = {
        "num_leaves": effort.leaves,
        "learning_rate": rate,
        "lambda_l2": min(effort.shrinkage, len(rows) / 100),
        "min_data_in_leaf": min(10, len(rows) // 50 + 1),
        "seed": member,
    }
    return grow(data, rows, answers, weights / weights.mean(), OPTIONS | objective | options, rounds, outputs)


def check(fitted: Fitted) -> None:
    names, members = fitted.settings["features"], fitted.settings["members"]
    check_forest(fitted.arrays, len(names), fitted.class_count)
    weights = fitted.arrays["class_weights"]
    if not (
        isinstance(names, list)
        and all(isinstance(name, str) for name in names)
        and len(set(names)) == len(names)
        and isinstance(members, int)
        and 1 <= members <= 10
        and isinstance(fitted.settings["commonest"], int)
        and 0 <= fitted.settings["commonest"] < fitted.class_count
        and fitted.arrays["member"].shape == fitted.arrays["roots"].shape
        and weights.shape == (fitted.class_count,)
        and ((weights > 1e-9) & (weights < 1e9)).all()
    ):
        raise ValueError("its settings do not fit its trees")


def predict(fitted: Fitted, features: Features) -> Prediction:
    matrix = features.matrix(fitted.settings["features"])
    return Prediction(probabilities(fitted, matrix, np.full(len(features), ALL)))


def probabilities(fitted: Fitted, matrix: NDArray[np.float32], members: Ints) -> Floats:
    """Each row as judged by the member given for it, or by `ALL`."""
    scores = np.empty((len(matrix), fitted.class_count))
    for member in np.unique(members):
        roots = fitted.arrays["roots"][(fitted.arrays["member"] == member) | (member == ALL)]
        sums = forest_sums(fitted.arrays | {"roots": roots}, matrix[members == member], fitted.class_count)
        scores[members == member] = sums / (fitted.settings["members"] if member == ALL else 1)
    odds = np.exp(scores.clip(-12, 12))
    rest = odds[:, :1] * odds[:, 1:] / odds[:, 1:].sum(axis=1, keepdims=True)
    chances = np.insert(rest, fitted.settings["commonest"], 1, axis=1) / fitted.arrays["class_weights"]
    return chances / chances.sum(axis=1, keepdims=True)
