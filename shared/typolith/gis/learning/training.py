"""Train `auto`: a committee for the labelled area, and simpler ones for other regions and missing layers."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product

import numpy as np
import pandas as pd

from typolith.gis.learning import new_region
from typolith.gis.learning.deciding import NEAR_FAVOUR, agreed, chosen
from typolith.gis.learning.details import Details, Situation
from typolith.gis.learning.neighbour_labels import KnownLabels, feature_names, situations
from typolith.gis.learning.stock import Stock, sample
from typolith.gis.learning.validation import LEAST_REGION_LABELS, Hidden, far_folds, joined, whole_blocks
from typolith.gis.measuring.nearby import nearest
from typolith.learn import boosted
from typolith.learn.boosted import Effort
from typolith.learn.calibration import Calibration
from typolith.learn.features import Features, Floats, Ints
from typolith.learn.learner import Fitted
from typolith.progress import Advance
from typolith.summary import Score
from typolith.threads import map_threads, meanwhile

VIEWS = (Situation.NEAR, Situation.BLOCK, Situation.ALONE)
"""Of the neighbours' labels: all in view, those of the building's fold hidden, and all hidden."""
LEAST_VIEW_SHARES = np.array([0.2, 0.1, 0.03])
LESSON_ROWS = 15_000
HIDDEN_ROWS = 10_000
PORTABLE_ROWS = 6000
HOME_EFFORT = Effort()
PORTABLE_EFFORT = Effort(rounds=60, leaves=10, rate=0.16, shrinkage=3)
FAVOURS = (0.5, 0.4, 0.65)
AGREEMENTS = (0.4, 0.0)
ENOUGH_EVIDENCE = 300
MOST_REGIONS = 8


@dataclass(frozen=True)
class Trained:
    fitted: dict[str, Fitted]
    calibrations: dict[str, Calibration]
    scores: list[Score]
    details: Details
    description: str
    notes: list[str] = field(default_factory=list)


def train_auto(
    stock: Stock, names: list[str], classes: list[str], details: Details, files: list[str], advance: Advance
) -> Trained:
    lessons = _Lessons(stock, names, classes, details)
    buildings, weights = whole_blocks(stock, details.block_metres, HIDDEN_ROWS)
    with meanwhile(lessons.travellers, buildings, weights) as travellers:
        main = lessons.committee(stock.labelled)
        advance(0.6)
        judged = map_threads(lambda view: lessons.judge(main, view, buildings), VIEWS)
    seen = dict(zip(VIEWS, judged, strict=True))
    details = _tuned(stock, details, buildings, weights, {view: found[0] for view, found in seen.items()})
    hidden = {view: _decided(stock, details, view, buildings, weights, seen[view][0]) for view in seen}
    informative = hidden[Situation.NEAR].beats_chance(stock) or hidden[Situation.BLOCK].beats_chance(stock)
    met = {view: found[1] for view, found in seen.items()}
    calibrations = {view: _evidence(view, hidden, met).calibration(stock, informative) for view in VIEWS}
    scores = [
        hidden[view].score(stock, split, calibrations[view], classes)
        for view, split in ((Situation.BLOCK, "unlabelled blocks"), (Situation.NEAR, "labelled neighbours"))
    ]
    advance(0.7)

    fitted = {"main": main}
    for name, situation in (("portable", Situation.AWAY), ("bare", Situation.BARE)):
        if name in travellers():
            fitted[name], far = travellers()[name]
            calibration = new_region.cautious(far.calibration(stock, informative and far.beats_chance(stock)))
        calibrations[situation] = calibration
    description = (
        f"the mean of {main.settings['members']} sets of boosted trees on {len(main.settings['features'])} "
        f"features; for unlabelled blocks, validation chose {'a' if details.agreement else 'no'} second pass "
        f"over neighbours' predictions, and a favour of {details.favour:g} for rare classes"
    )
    notes = _one_model_or_several(lessons, details, hidden[Situation.BLOCK], files)
    return Trained(
        fitted, {str(key): found for key, found in calibrations.items()}, scores, details, description, notes
    )


@dataclass(frozen=True)
class _Lessons:
    stock: Stock
    names: list[str]
    classes: list[str]
    details: Details

    @cached_property
    def folds(self) -> Ints:
        return self.details.fold_of(self.stock)

    @cached_property
    def interest(self) -> Floats:
        """How much each building teaches: most if its class is rare, and much if it is large or near such."""
        stock, shares = self.stock, self.stock.class_shares
        labelled = stock.labelled
        rare = labelled[stock.targets[labelled] != shares.argmax()]
        distances = nearest(stock.centres[rare], stock.centres, 1, 150)[0][:, 0]
        large = stock.sizes > np.median(stock.sizes[labelled]) + 1
        hard = 1 + 5 * (distances < 60) + 2 * (distances < 150) + 8 * large
        return np.maximum(hard, 2 * shares.max() / shares[stock.targets.clip(0)])

    @cached_property
    def stacked(self) -> Ints:
        """How many labels lie at each building's point. Together they weigh as one."""
        points = self.stock.points
        return np.bincount(points[self.stock.labelled], minlength=len(points))[points]

    @cached_property
    def known(self) -> dict[int | str, KnownLabels]:
        """The labels in view: all, none, or all but those of a fold."""
        labelled = self.stock.labelled
        views: dict[int | str, Ints] = {Situation.NEAR: labelled, Situation.ALONE: labelled[:0]}
        views |= {fold: labelled[self.folds[labelled] != fold] for fold in set(self.details.folds)}
        return {
            view: KnownLabels.of(self.stock, known, self.stock.class_shares) for view, known in views.items()
        }

    @cached_property
    def view_shares(self) -> Floats:
        """Each view's part in training: mostly the share of unlabelled buildings in its situation."""
        unlabelled = np.flatnonzero((self.stock.targets < 0) & self.details.at_home(self.stock))
        some = unlabelled[sample(np.ones(len(unlabelled)), 2000)[0]]
        counts = np.bincount(situations(self.known[Situation.NEAR].features(some)), minlength=len(VIEWS)) + 1
        return LEAST_VIEW_SHARES + (1 - LEAST_VIEW_SHARES.sum()) * counts / counts.sum()

    def matrix(self, view: Situation, buildings: Ints, same_point: bool = True) -> Floats:
        if view == Situation.BLOCK:
            folds = self.folds[buildings]
            parts = [
                self.known[fold].features(buildings[folds == fold])
                for fold in sorted(set(self.details.folds))
            ]
            labels = np.vstack(parts)[np.argsort(np.argsort(folds, kind="stable"))]
        else:
            labels = self.known[view].features(buildings, same_point)
        return np.hstack([labels, self.stock.matrix(self.names, buildings)])

    def committee(self, labelled: Ints) -> Fitted:
        """Each building is a lesson up to three times, once in each view of its neighbours' labels."""
        matrices, lessons, weights = [], [], []
        for seed, (view, share) in enumerate(zip(VIEWS, self.view_shares, strict=True)):
            drawn, stands_for = sample(self.interest[labelled], share * LESSON_ROWS, seed)
            matrices.append(self.matrix(view, labelled[drawn]))
            lessons.append(labelled[drawn])
            weights.append(stands_for * share)
        names = feature_names(self.classes, self.stock.class_shares) + self.names
        features = Features(pd.DataFrame(np.vstack(matrices), columns=names, copy=False))
        buildings = np.concatenate(lessons)
        targets, folds = self.stock.targets[buildings], self.folds[buildings]
        shared = np.concatenate(weights) / self.stacked[buildings]
        return boosted.fit_committee(features, targets, shared, len(self.classes), folds, HOME_EFFORT)

    def judge(self, committee: Fitted, view: Situation, buildings: Ints) -> tuple[Floats, Ints]:
        """Each building's probabilities from the member that never saw it, and its situation."""
        matrix = self.matrix(view, buildings, same_point=False)
        return boosted.probabilities(committee, matrix, self.folds[buildings]), situations(matrix)

    def travellers(self, buildings: Ints, weights: Floats) -> dict[str, tuple[Fitted, Hidden]]:
        """The `portable` committee and, if that reads a context layer, a `bare` one that reads none."""
        context = {name for layer in self.details.layers.values() for name in layer}
        portable = new_region.portable(self.names)
        bare = [name for name in portable if name not in context]
        wanted = {"portable": portable} | ({"bare": bare} if bare != portable else {})
        return {name: self._traveller(features, buildings, weights) for name, features in wanted.items()}

    def _traveller(self, names: list[str], buildings: Ints, weights: Floats) -> tuple[Fitted, Hidden]:
        """A committee that needs no labels nearby, and how it fares far from what each member learned."""
        stock, folds = self.stock, far_folds(self.stock)
        drawn, stands_for = sample(self.interest[stock.labelled], PORTABLE_ROWS)
        lessons = stock.labelled[drawn]
        features, targets = stock.features(names, lessons), stock.targets[lessons]
        fitted = boosted.fit_committee(
            features,
            targets,
            stands_for / self.stacked[lessons],
            len(self.classes),
            folds[lessons],
            PORTABLE_EFFORT,
        )
        raw = boosted.probabilities(fitted, stock.matrix(names, buildings), folds[buildings])
        probabilities = new_region.adjusted(stock, buildings, raw, stock.class_shares, self.classes)
        predicted = chosen(probabilities, stock.class_shares, new_region.FAVOUR)
        return fitted, Hidden(buildings, weights, probabilities, predicted)


def _evidence(situation: Situation, hidden: dict[Situation, Hidden], met: dict[Situation, Ints]) -> Hidden:
    """The buildings that any view put in this situation, or if they are few, all of its own view."""
    found = joined([hidden[view].take(met[view] == VIEWS.index(situation)) for view in VIEWS])
    return found if len(np.unique(found.buildings)) >= ENOUGH_EVIDENCE else hidden[situation]


def _decided(
    stock: Stock, details: Details, view: Situation, buildings: Ints, weights: Floats, probabilities: Floats
) -> Hidden:
    favour = NEAR_FAVOUR
    if view != Situation.NEAR:
        probabilities, favour = agreed(stock, buildings, probabilities, details.agreement), details.favour
    return Hidden(buildings, weights, probabilities, chosen(probabilities, stock.class_shares, favour))


def _tuned(
    stock: Stock, details: Details, buildings: Ints, weights: Floats, seen: dict[Situation, Floats]
) -> Details:
    """The second pass and the favour that give the best macro F1, over blocks and among neighbours."""

    def hidden(view: Situation, agreement: float) -> Hidden:
        options = details.model_copy(update={"agreement": agreement})
        return _decided(stock, options, view, buildings, weights, seen[view])

    near = hidden(Situation.NEAR, 0)
    blocks = {agreement: hidden(Situation.BLOCK, agreement) for agreement in AGREEMENTS}

    def f1(choice: tuple[float, float]) -> float:
        return sum(
            replace(found, predicted=chosen(found.probabilities, stock.class_shares, choice[1])).f1(stock)
            for found in (near, blocks[choice[0]])
        )

    agreement, favour = max(product(AGREEMENTS, FAVOURS), key=f1)
    return details.model_copy(update={"agreement": agreement, "favour": favour})


def _one_model_or_several(
    lessons: _Lessons, details: Details, together: Hidden, files: list[str]
) -> list[str]:
    """Compare, on the same hidden blocks, this model with one for each of the largest regions."""
    stock = lessons.stock
    counts = np.bincount(stock.regions[together.buildings])
    regions = [
        region for region in np.argsort(-counts)[:MOST_REGIONS] if counts[region] >= LEAST_REGION_LABELS
    ]
    if len(regions) < 2:
        return []
    figures = {}
    for region in regions:
        shared = together.take(stock.regions[together.buildings] == region)
        own = lessons.committee(stock.labelled[stock.regions[stock.labelled] == region])
        probabilities = lessons.judge(own, Situation.BLOCK, shared.buildings)[0]
        alone = _decided(stock, details, Situation.BLOCK, shared.buildings, shared.weights, probabilities)
        figures[region] = shared.f1(stock), alone.f1(stock)
    one, each = np.mean(list(figures.values()), axis=0)
    verdict = "is about as good as" if abs(one - each) < 0.01 else "beats" if one > each else "is worse than"
    listing = "; ".join(
        f"{files[region]} {pair[0]:.2f} against {pair[1]:.2f}" for region, pair in figures.items()
    )
    return [
        f"One model for all regions {verdict} one model for each: macro F1 on hidden blocks is {one:.2f} "
        f"against {each:.2f} ({listing})."
    ]
