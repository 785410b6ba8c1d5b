"""Local files as uploads. An upload is one file, so a format made of several goes as a zip."""

import hashlib
import re
import tempfile
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from typolith.errors import InputError

INPUT_SUFFIXES = (
    *(".ifc", ".ifczip", ".zip", ".gpkg", ".geojson", ".shp", ".gdb", ".parquet", ".geoparquet"),
    *(".fgb", ".osm", ".pbf", ".csv", ".gz"),
)
_SHAPEFILE_SUFFIXES = (".shp", ".shx", ".dbf", ".prj", ".cpg")


def is_reference(file: Path | str) -> bool:
    return bool(re.match("(upload|layer|model|job):", str(file))) and not Path(file).exists()


def is_batch(path: Path) -> bool:
    return path.is_dir() and path.suffix.lower() != ".gdb"


def inputs_in(folder: Path) -> list[Path]:
    paths = sorted(path for path in folder.glob("[!.]*") if path.suffix.lower() in INPUT_SUFFIXES)
    if not paths:
        raise InputError(f"{folder} holds no IFC file and no layer. Pass the folder that has them.")
    return paths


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
        siblings = sorted(path.parent.iterdir())
        members = [
            each for each in siblings if each.stem == path.stem and each.suffix.lower() in _SHAPEFILE_SUFFIXES
        ]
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
