"""The model file: a folder of JSON, Parquet and plain arrays that is safe to take from a stranger."""

import hashlib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import pandas as pd
from pydantic import Field, StringConstraints

from typolith.errors import InputError
from typolith.learn.calibration import Calibration
from typolith.learn.learner import MODULES, Fitted, learner_named
from typolith.spec import Kind
from typolith.summary import Record, Score

FORMAT_VERSION = 1
MANIFEST = "model.json"
PartName = Annotated[str, StringConstraints(pattern=r"^[A-Za-z0-9_-]{1,80}$")]


class ModelInfo(Record):
    kind: Kind
    classes: dict[str, str] = Field(min_length=2)
    """Each class and its title, in the order of the probabilities."""
    label_source: str | None
    learner: str
    """What was fitted, in words."""
    calibrations: dict[str, Calibration] = {}
    """By the situation that a row is in, such as a new type or a new region."""
    validation: list[Score] = []
    details: dict[str, Any] = {}
    """Settings of this kind of job, which checks them."""


@dataclass(frozen=True)
class Model:
    info: ModelInfo
    fitted: dict[str, Fitted]
    """The trained learners. The one named "main" predicts in the usual situation."""
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)

    @property
    def id(self) -> str:
        """A short name that follows from the model's content."""
        digest = hashlib.sha256(self.info.model_dump_json().encode())
        for fitted in self.fitted.values():
            for array in fitted.arrays.values():
                digest.update(array.tobytes())
        return digest.hexdigest()[:12]

    def save(self, folder: Path) -> None:
        folder.mkdir(parents=True)
        for name, fitted in self.fitted.items():
            for key, array in fitted.arrays.items():
                np.save(folder / f"{name}.{key}.npy", array, allow_pickle=False)
        for name, table in self.tables.items():
            table.to_parquet(folder / f"{name}.parquet", index=False)
        learners = {
            name: _SavedLearner(
                learner=fitted.learner,
                class_count=fitted.class_count,
                settings=fitted.settings,
                arrays=list(fitted.arrays),
            )
            for name, fitted in self.fitted.items()
        }
        manifest = _Manifest(info=self.info, learners=learners, tables=list(self.tables))
        (folder / MANIFEST).write_text(manifest.model_dump_json(), encoding="utf-8")


class _SavedLearner(Record):
    learner: str
    class_count: int
    settings: dict[str, Any]
    arrays: list[PartName]


class _Versioned(Record):
    format_version: int


class _Manifest(Record):
    format_version: Literal[1] = 1
    info: ModelInfo
    learners: dict[PartName, _SavedLearner]
    tables: list[PartName]


def load_model(folder: Path | str, kind: Kind | None = None) -> Model:
    """Open a saved model, and check all of it before any of it runs."""
    folder = Path(folder)
    if not (folder / MANIFEST).is_file():
        raise InputError(
            f"{folder} holds no {MANIFEST}. Pass the model folder of a training run, as in out/model."
        )
    try:
        model = _read(folder)
    except (ValueError, LookupError, TypeError, OSError, EOFError) as error:
        cause = " ".join(str(error).split())[:200]
        raise InputError(
            f"The model in {folder} is damaged ({cause}). Copy it again, or retrain it."
        ) from None
    if kind and model.info.kind != kind:
        raise InputError(
            f"The model in {folder} is for {model.info.kind}. Pass one that was trained on {kind}."
        )
    return model


def _read(folder: Path) -> Model:
    text = (folder / MANIFEST).read_bytes()
    if _Versioned.model_validate_json(text).format_version > FORMAT_VERSION:
        raise InputError(f"The model in {folder} was saved by a newer Typolith. Upgrade to open it.")
    manifest = _Manifest.model_validate_json(text)
    learners = {}
    for name, saved in manifest.learners.items():
        if saved.learner not in MODULES or saved.class_count != len(manifest.info.classes):
            raise ValueError(f"its learner {name} does not fit it")
        arrays = {key: _numbers(folder / f"{name}.{key}.npy") for key in saved.arrays}
        learners[name] = Fitted(saved.learner, saved.class_count, saved.settings, arrays)
        learner_named(saved.learner).check(learners[name])
    if any(
        len(each.class_offsets) != len(manifest.info.classes) for each in manifest.info.calibrations.values()
    ):
        raise ValueError("a calibration does not fit its classes")
    if "main" not in learners:
        raise ValueError("it has no main learner")
    tables = {name: pd.read_parquet(folder / f"{name}.parquet") for name in manifest.tables}
    return Model(manifest.info, learners, tables)


def _numbers(path: Path) -> np.ndarray:
    # Mapping first refuses a header that claims more than the file holds.
    array = np.lib.format.open_memmap(path, mode="r")
    if array.dtype.kind not in "biuf":
        raise ValueError(f"{path.name} does not hold numbers")
    return np.array(array, order="C")
