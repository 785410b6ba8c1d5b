from typolith.learn.paper import dense, describe


def test_class_weights_find_more_of_the_rare_class_and_focal_loss_is_less_sure(lopsided):
    answers = {}
    for imbalance in ("none", "weights", "focal"):
        rows = lopsided("network", imbalance)
        fitted = dense.fit(rows)
        answers[imbalance] = dense.predict(fitted, rows.features).probabilities
        assert "150 epochs" not in describe(fitted)
        assert [fitted.arrays[f"kernel{layer}"].shape for layer in range(3)] == [(2, 30), (30, 15), (15, 2)]
    recall = {name: answer[540:].argmax(axis=1).mean() for name, answer in answers.items()}
    assert recall["weights"] > 0.6 > recall["none"]
    assert answers["focal"].max(axis=1).mean() < answers["none"].max(axis=1).mean() - 0.1
