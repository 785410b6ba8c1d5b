"""Tell which kind of job some input is for."""

import json
import zipfile
from collections.abc import Sequence
from pathlib import Path, PurePath
from typing import Any

from typolith.bim.inputs import OTHER_FORMATS
from typolith.errors import InputError
from typolith.spec import ClassifySpec, JobSpec, Kind, OccupancySpec, parse_spec

MODEL_SUFFIXES = (".ifc", ".ifczip", *OTHER_FORMATS)


def kind_of(files: Sequence[Path]) -> Kind:
    """Building models and their extracts are "elements". Anything else is taken for footprints."""
    for path in files:
        if not path.exists():
            raise InputError(f"There is no file {path}. Check the path.")
    models = [path for path in files if _is_model(path)]
    if models and len(models) < len(files):
        other = next(path for path in files if path not in models)
        raise InputError(
            f"{models[0].name} is a building model and {other.name} is not. Give one kind at a time."
        )
    return "elements" if models else "buildings"


def spec_for(options: dict[str, Any]) -> ClassifySpec | OccupancySpec:
    """The spec of whichever kind of job suits the options' files."""
    if kind_of(parse_spec(JobSpec, {"files": options["files"]}).files) == "elements":
        return parse_spec(ClassifySpec, options)
    return parse_spec(OccupancySpec, options)


def _is_model(path: Path) -> bool:
    if path.suffix.lower() in MODEL_SUFFIXES:
        return True
    try:
        if path.is_dir():
            extract = path / "extract" if (path / "extract").is_dir() else path
            return json.loads((extract / "extract.json").read_bytes())["kind"] == "elements"
        if zipfile.is_zipfile(path):
            with zipfile.ZipFile(path) as archive:
                return any(PurePath(name).suffix.lower() in MODEL_SUFFIXES for name in archive.namelist())
        with path.open("rb") as file:
            return b"ISO-10303-21" in file.read(64)
    except (OSError, ValueError, LookupError, TypeError, zipfile.BadZipFile):
        return False  # the footprint reader says what is wrong with it
