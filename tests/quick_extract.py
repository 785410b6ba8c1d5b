"""Extracts of tiny test models without meshing, for tests of labels and text."""

import tempfile
from pathlib import Path

from typolith.bim.collect import collect_without_shapes
from typolith.bim.extract import ElementExtract


def read(folder, model):
    """The extract of an IfcBuilder's model, or of a file."""
    folder = Path(tempfile.mkdtemp(dir=folder))
    collect_without_shapes(
        [model if isinstance(model, Path) else model.save(folder / "model.ifc")], folder / "extract"
    )
    return ElementExtract.load(folder / "extract")


def by_name(extract, values):
    """The values that are not NA, by the name of their element."""
    return dict(values.set_axis(extract.elements["name"]).dropna())
