import json
import socket
import sys
from pathlib import Path

import pytest

import typolith
from typolith.qoa.record import Qoa
from typolith.qoa.tracking import SETTINGS


@pytest.fixture(autouse=True)
def settings(monkeypatch):
    for name, value in (SETTINGS | {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0"}).items():
        monkeypatch.setenv(name, value)


def test_a_run_and_a_model_that_opens_are_logged(small_model, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    monkeypatch.setenv("MLFLOW_ALLOW_FILE_STORE", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri := (tmp_path / "store").as_uri())
    result = typolith.classify(small_model, tmp_path / "out", precision=0.9)
    client, qoa = MlflowClient(uri), Qoa.load(tmp_path / "out")
    experiment = client.get_experiment_by_name("typolith").experiment_id
    [run], [model] = client.search_runs([experiment]), client.search_logged_models([experiment])
    assert result.summary.notes[-1] == f"Logged to MLflow as run {run.info.run_id}."
    assert run.info.status == "FINISHED"
    assert run.data.params == {"files": "['tower.ifc']", "precision": "0.9", "learner": "auto"}
    assert (run.data.metrics["seconds"], run.data.metrics["data/rows"]) == (qoa.seconds, 36)
    assert run.data.metrics["weighted_f1"] == qoa.accuracy[0].weighted_f1
    assert {file.path for file in client.list_artifacts(run.info.run_id)} == {"qoa.json", "summary.json"}
    assert typolith.load_model(Path(model.artifact_location.removeprefix("file://"))).id == result.model.id


def test_a_server_that_is_down_loses_no_results_and_shows_no_password(small_model, tmp_path, monkeypatch):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        monkeypatch.setenv("MLFLOW_TRACKING_URI", f"http://me:secret@127.0.0.1:{silent.getsockname()[1]}")
        note = typolith.classify(small_model, tmp_path).summary.notes[-1]
    assert "logging to MLflow failed" in note
    assert "secret" not in note
    assert json.loads((tmp_path / "summary.json").read_text())["trained"]


def test_without_the_extra_the_job_says_so(small_model, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", "anywhere")
    monkeypatch.setitem(sys.modules, "mlflow", None)
    assert "mlflow extra" in typolith.classify(small_model).summary.notes[-1]
