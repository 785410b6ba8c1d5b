"""`typolith evaluate` from end to end, on the extracts of earlier runs."""

import pandas as pd
import pytest

import typolith
from typolith.learn.evaluation import Evaluation
from typolith_cli.main import main


def test_the_command_scores_elements(element_results, read_page, tmp_path, capsys):
    with pytest.raises(SystemExit) as stop:
        main(["evaluate", str(element_results / "extract"), "--folds", "2", "--out", str(tmp_path)])
    assert stop.value.code == 0
    scores = pd.read_csv(tmp_path / "scores.csv", index_col="split")
    assert scores["rows"].to_dict() == {"a random 30%": 20, "new types": 65}
    assert (scores["weighted_f1"] > 0.85).all()
    assert pd.read_csv(tmp_path / "confusion.csv").groupby("split")["rows"].sum().tolist() == [20, 65]
    assert "Confusion on new types" in capsys.readouterr().out
    read_page(tmp_path).assert_inert_and_shows_markup_as_text()


def test_buildings_get_curves_abstention_and_importance(building_results, read_page, tmp_path):
    options = {"label": "occupancy", "classes": "own", "learner": "forest"}
    evaluation = typolith.evaluate(building_results / "extract", out=tmp_path, folds=2, **options)
    assert [result.score.split for result in evaluation.splits] == ["a random 20%", "new blocks"]
    assert evaluation == Evaluation.model_validate_json((tmp_path / "evaluation.json").read_bytes())
    assert evaluation.importance["area"] > 0.05
    assert set(pd.read_csv(tmp_path / "precision_recall.csv")) == {"split", "class", "recall", "precision"}
    page = read_page(tmp_path)
    page.assert_inert_and_shows_markup_as_text()
    assert "Confusion with abstention" in page.text


@pytest.mark.parametrize("results", ["element_results", "building_results"])
def test_a_saved_model_answers_without_seeing_the_labels(results, request):
    folder = request.getfixturevalue(results)
    (result,) = typolith.evaluate(folder / "extract", model=folder / "model").splits
    assert result.score.split == "the saved model"
    assert result.accepted_share > 0, "rows that show their label are never accepted"


@pytest.mark.parametrize(("options", "cause"), [({"folds": 1}, "--folds"), ({"classes": 2}, "--classes")])
def test_options_that_do_not_fit_are_refused(options, cause, element_results, tmp_path):
    with pytest.raises(typolith.InputError, match=cause):
        typolith.evaluate(element_results / "extract", out=tmp_path / "out", **options)
    assert not (tmp_path / "out").exists()
