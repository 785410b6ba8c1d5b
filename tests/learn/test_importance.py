import numpy as np
import pandas as pd

from typolith.learn.features import Features
from typolith.learn.importance import feature_importance
from typolith.learn.learner import Training, fit
from typolith.learn.model import Model, ModelInfo


def test_the_feature_that_decides_comes_first():
    numbers = pd.DataFrame(np.random.default_rng(0).normal(size=(400, 2)), columns=["noise", "signal"])
    features, targets, early = Features(numbers), (numbers["signal"] > 1).to_numpy(int), np.arange(400) < 200
    fitted = fit(Training("forest", features.take(early), targets[early], 2, np.zeros(200, int)))
    info = ModelInfo(kind="buildings", classes={"low": "", "high": ""}, label_source=None, learner="forest")
    labels = pd.Series(np.array(["low", "high"])[targets[~early]])
    importance = feature_importance(Model(info, {"main": fitted}), features.take(~early), labels)
    assert list(importance) == ["signal", "noise"]
    assert importance["signal"] > 0.35
    assert abs(importance["noise"]) < 0.03
