import pandas as pd
import pytest

from typolith.qoa.record import label_quality


def test_label_quality_by_hand():
    table = pd.DataFrame(
        {"label": ["a", "a", "a", "b", None], "status": ["given"] * 3 + ["suspect", "review"]}
    )
    assert label_quality(table) == {
        "rows": 5,
        "labelled": 4,
        "categories": 2,
        "category_balance": pytest.approx(0.8113),
        "label_consistency": 0.75,
    }


def test_no_labels_have_no_balance():
    table = pd.DataFrame({"label": [None], "status": ["review"]})
    assert label_quality(table) == {"rows": 1, "labelled": 0, "categories": 0}
