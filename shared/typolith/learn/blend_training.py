"""Train the default element learner on any subset of its examples, so that validation is cheap."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np

from typolith.learn.blend import TITLE_FIELD, Settings, mixed, title_scores
from typolith.learn.experts import EXPERTS, KERNELS, Experts, Votes, tree_inputs
from typolith.learn.extra_trees import grow_forest
from typolith.learn.features import Floats, Ints
from typolith.learn.kernel import Ridge, aligned_weights, normalised
from typolith.learn.learner import Fitted, Training
from typolith.learn.similarity import Examples, TermSets, mixture

SLACK = 0.01
TREES = 100
TRIES = 24
MOST_LOTS = 12
MOST_TREE_TERMS = 200
MIX_SPREAD = 1.5
"""How far, before any evidence, an expert's weight may lie from its usual one."""


@dataclass(frozen=True)
class Aspects:
    """What is known of the aspects before any label is seen."""

    weights: dict[str, float]
    """Of those that count for more or less than 1."""
    portable: dict[str, float]
    """Those that mean the same in any project, and their weights there."""


def copy_weights(training: Training) -> tuple[Ints, Floats]:
    """Each row's set of copies with one label, and its weight: a set shares a weight of one."""
    copies = np.unique(training.groups * training.class_count + training.targets, return_inverse=True)[1]
    return copies, 1 / np.bincount(copies)[copies]


class Trainer:
    """Compares all examples once. Whatever depends on labels is made again for each subset."""

    def __init__(self, training: Training, class_terms: list[str], aspects: Aspects) -> None:
        self.targets, self.groups, self.class_count = training.targets, training.groups, training.class_count
        self.weights = copy_weights(training)[1]
        features = training.features
        texts = None if features.texts is None else features.texts.drop(columns=TITLE_FIELD)
        self._examples = Examples.of(replace(features, texts=texts), self.weights)
        self._likeness = self._examples.likeness(features)
        varied = [name for name, aspect in self._likeness.items() if aspect.table.size > 1]
        self._prior = {name: aspects.weights.get(name, 1.0) for name in varied}
        self._portable = normalised({name: w for name, w in aspects.portable.items() if name in varied})
        self._class_terms = class_terms
        self._titles = title_scores(TermSets(class_terms), features)
        self._tree_numbers = [name for names in self._examples.numbers.values() for name in names]
        self._tree_terms = {
            field: _commonest(texts)
            for field, texts in self._examples.texts.items()
            if field in self._portable
        }
        self._tree_rows = tree_inputs(features, self._tree_numbers, self._tree_terms)
        # Trees try an aspect about as often as it weighs, however many columns it has.
        columns = {name: len(names) for name, names in (self._examples.numbers | self._tree_terms).items()}
        lots = [
            min(MOST_LOTS, np.ceil(100 * aspects.portable.get(name, 1) / max(n, 1)))
            for name, n in columns.items()
        ]
        self._lots = np.repeat(
            np.arange(self._tree_rows.shape[1]), np.repeat(lots, list(columns.values())).astype(int)
        )

    def experts(self, members: Ints, trees: int = TREES) -> Experts:
        members = members[np.lexsort((self.groups[members], self.targets[members]))]
        targets, weights = self.targets[members], self.weights[members]
        aspect_weights = {"kernel": self._aligned(members), "portable": self._portable}
        arrays = {name: self._ridge(aspect_weights[name], members).coefficients for name in KERNELS}
        arrays |= grow_forest(
            self._tree_rows[members], targets, weights, self.class_count, trees, self._lots, TRIES
        )
        return Experts(members, aspect_weights, arrays | {"target": targets, "group": self.groups[members]})

    def votes(self, experts: Experts, rows: Ints) -> Votes:
        return experts.votes(self._likeness, self._tree_rows, self._titles, rows)

    def no_votes(self) -> Votes:
        return Votes.blank(np.zeros((0, self.class_count), bool))

    def left_out_votes(self, members: Ints, others: Ints, slack: Floats) -> Votes:
        """The kernel expert's votes on the members, each left out in turn, and then on the others."""
        rows, targets = np.concatenate([members, others]), self.targets[members]
        kernel = mixture(self._likeness, self._aligned(members), rows, members)
        ridge = Ridge(kernel[: len(members)].copy(), targets, slack[members], self.class_count)
        examples = np.tile(np.bincount(targets, minlength=self.class_count), (len(rows), 1))
        examples[np.arange(len(members)), targets] -= 1
        votes = Votes.blank(examples > 0)
        votes.scores[:, :, 0] = np.vstack(
            [ridge.left_out_scores(), kernel[len(members) :] @ ridge.coefficients]
        )
        np.fill_diagonal(kernel, 0)
        for target in np.unique(targets):
            votes.nearest[:, target] = kernel[:, targets == target].max(axis=1)
        return votes

    def kernel_choices(self, members: Ints, rows: Ints) -> Ints:
        """The first choices of the kernel expert alone: a quick way to compare sets of members."""
        weights = self._aligned(members)
        scores = mixture(self._likeness, weights, rows, members) @ self._ridge(weights, members).coefficients
        present = np.unique(self.targets[members])
        return present[scores[:, present].argmax(axis=1)]

    def fitted(self, experts: Experts, mixes: dict[str, Floats]) -> Fitted:
        settings = Settings(
            example_count=len(self.targets),
            texts=self._examples.texts,
            numbers=self._examples.numbers,
            class_terms=self._class_terms,
            tree_numbers=self._tree_numbers,
            tree_terms=self._tree_terms,
            aspect_weights=experts.aspect_weights,
            mixes={situation: tuple(mix) for situation, mix in mixes.items()},
        )
        arrays = self._examples.arrays | experts.arrays | {"members": experts.members}
        return Fitted("blend", self.class_count, settings.model_dump(), arrays)

    def _aligned(self, members: Ints) -> dict[str, float]:
        return aligned_weights(self._likeness, self._prior, members, self.targets, self.groups, self.weights)

    def _ridge(self, aspect_weights: dict[str, float], members: Ints) -> Ridge:
        kernel = mixture(self._likeness, aspect_weights, members, members)
        return Ridge(kernel, self.targets[members], SLACK / np.sqrt(self.weights[members]), self.class_count)


def best_mix(votes: Votes, truth: Ints, weights: Floats, usual: Floats) -> Floats:
    """The experts' weights that best predict these hidden rows, moved from `usual` only by evidence."""
    learnable = votes.possible[np.arange(len(truth)), truth]
    votes, truth, weights = votes.take(learnable), truth[learnable], weights[learnable]
    mix, right = usual.astype(float), votes.scores[np.arange(len(truth)), truth]
    for _ in range(8 if len(truth) else 0):  # Newton steps on the log posterior
        chances = mixed(votes, mix)
        expected = np.einsum("nk,nke->ne", chances, votes.scores)
        spread = (votes.scores - expected[:, None]) * np.sqrt(chances * weights[:, None])[:, :, None]
        spread = spread.reshape(-1, len(EXPERTS))
        slope = weights @ (right - expected) - (mix - usual) / MIX_SPREAD**2
        mix += np.linalg.solve(spread.T @ spread + np.eye(len(EXPERTS)) / MIX_SPREAD**2, slope).clip(-1, 1)
    return np.maximum(mix, 0).round(2)


def _commonest(texts: list[str]) -> list[str]:
    counts = Counter(term for text in texts for term in text.split())
    return sorted(counts, key=lambda term: (-counts[term], term))[:MOST_TREE_TERMS]
