"""Local files as uploads. An upload is one file, so a format made of several goes as a zip."""

import hashlib
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from typolith.errors import InputError, TypolithError
from typolith.gis.formats.shapefiles import shapefile_parts
from typolith.jobs.request import SPECS, files_in, kinds_by_name
from typolith.summary import SUMMARY_FILE

INPUT_SUFFIXES = (
    *(".ifc", ".ifczip", ".zip", ".gpkg", ".geojson", ".shp", ".gdb", ".parquet", ".geoparquet"),
    *(".geojsonl", ".geojsons", ".fgb", ".osm", ".pbf", ".csv", ".gz"),
)


def is_reference(file: Path | str) -> bool:
    return bool(re.match("(upload|layer|model|job):", str(file))) and not Path(file).exists()


def is_batch(path: Path) -> bool:
    return path.is_dir() and path.suffix.lower() != ".gdb"


def inputs_in(folder: Path, options: dict[str, Any]) -> list[Path]:
    """The folder's files of the kinds that these options suit, but for those that the options name."""
    if (folder / "extract.json").exists() or (folder / SUMMARY_FILE).exists():
        raise InputError(
            f"{folder} is from a local run. Submit its input files, or job:ID for an earlier job."
        )
    given = {name for name, value in options.items() if value is not None}
    suited = {kind for kind, spec_type in SPECS.items() if given <= set(spec_type.model_fields)}
    kinds = {options.get("kind")} & set(SPECS) or suited or set(SPECS)
    named = {Path(file).resolve() for _, file in files_in(options)}
    paths = [
        path
        for path in sorted(folder.glob("[!.]*"))
        if path.suffix.lower() in INPUT_SUFFIXES and kinds & set(kinds_by_name(path.name))
        if path.resolve() not in named
    ]
    if not paths:
        raise InputError(f"{folder} holds no IFC file or layer that suits the options. Check both.")
    return paths


def place_in(folder: Path, name: str) -> Path:
    """Where to write a result that the service has named."""
    if not (folder / name).resolve().is_relative_to(folder.resolve()):
        raise TypolithError(f"The service names a result outside the folder: {name}.")
    (folder / name).parent.mkdir(parents=True, exist_ok=True)
    return folder / name


def model_files(folder: Path) -> list[Path]:
    if not (folder / "model.json").is_file():
        raise InputError(
            f"{folder} is no model folder. Pass one, as in out/model, or model:NAME for a saved one."
        )
    return sorted(path for path in folder.glob("[!.]*") if path.is_file())


def digest_of(paths: list[Path]) -> str:
    digest = hashlib.sha256()
    for path in paths:
        with path.open("rb") as file:
            digest.update(hashlib.file_digest(file, "sha256").digest())
    return digest.hexdigest()


@contextmanager
def as_one_file(path: Path) -> Iterator[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    if is_batch(path):
        raise InputError(f"{path} is a folder. Pass it alone for a job for each file, or name its files.")
    if path.is_dir():
        members = sorted(path.iterdir())
    elif path.suffix.lower() == ".shp":
        members = list(shapefile_parts(path).values())
    else:
        yield path
        return
    with tempfile.TemporaryDirectory() as folder:
        packed = Path(folder) / f"{path.name}.zip"
        with zipfile.ZipFile(
            packed, "w", zipfile.ZIP_DEFLATED, compresslevel=1, strict_timestamps=False
        ) as archive:
            for member in members:
                archive.write(member, member.relative_to(path.parent))
        yield packed
