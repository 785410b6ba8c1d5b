import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from typolith.learn import boosted
from typolith.learn.features import Features
from typolith.learn.learner import Training, fit, predict


def bands(class_count, rows=900):
    """Class 1 is the commonest. The first feature tells the class, and the second is noise."""
    random = np.random.default_rng(0)
    targets = np.where(random.random(rows) < 0.6, 1, random.integers(class_count, size=rows))
    numbers = pd.DataFrame({"band": targets + random.random(rows) * 0.6, "noise": random.random(rows)})
    return Features(numbers.astype(np.float32)), targets


@pytest.mark.parametrize("class_count", [2, 3, 5, 10])
def test_it_learns_any_number_of_classes(class_count):
    features, targets = bands(class_count)
    fitted = fit(Training("boosted", features, targets, class_count, np.arange(len(targets))))
    boosted.check(fitted)
    probabilities = predict(fitted, features).probabilities
    assert (probabilities.argmax(axis=1) == targets).mean() > 0.85
    np.testing.assert_allclose(probabilities.sum(axis=1), 1)


def test_weights_for_rare_classes_do_not_bend_the_probabilities():
    targets = (np.arange(3000) % 10 == 0).astype(int)
    features = Features(pd.DataFrame({"nothing": np.zeros(3000, np.float32)}))
    fitted = fit(Training("boosted", features, targets, 2, np.arange(3000)))
    assert predict(fitted, features).probabilities[0, 1] == pytest.approx(0.1, abs=0.01)


def test_a_member_knows_nothing_of_its_own_fold():
    features, targets = bands(2)
    folds = np.arange(len(targets)) % 2
    flipped = np.where(folds == 0, 1 - targets, targets)
    fitted = boosted.fit_committee(
        features, flipped, np.ones(len(targets)), 2, folds, boosted.Effort(rounds=40)
    )
    judged = boosted.probabilities(fitted, features.matrix(["band", "noise"]), folds)
    assert (judged.argmax(axis=1) == flipped).mean() < 0.05


@pytest.mark.parametrize("settings", [{"commonest": 7}, {"members": 0}, {"features": ["band"]}])
def test_settings_that_do_not_fit_the_trees_are_refused(settings):
    features, targets = bands(2, 200)
    fitted = fit(Training("boosted", features, targets, 2, np.arange(200)))
    with pytest.raises(ValueError, match=r"trees|forest"):
        boosted.check(replace(fitted, settings=fitted.settings | settings))


def test_the_building_job_does_not_import_scikit_learn():
    code = "import sys, typolith.gis.task; sys.exit('sklearn' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code], check=False).returncode == 0
