import zipfile

import pytest

from typolith.client.files import as_one_file, inputs_in
from typolith.errors import InputError


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(name)


@pytest.mark.parametrize(
    ("name", "members"),
    [("town.shp", ["town.DBF", "town.prj", "town.shp", "town.shx"]), ("city.gdb", ["city.gdb/a.gdbtable"])],
)
def test_a_format_of_several_files_goes_as_one_zip_of_just_those(tmp_path, name, members):
    touch(
        tmp_path,
        "town.shp",
        "town.shx",
        "town.DBF",
        "town.prj",
        "town.docx",
        "roads.shp",
        "city.gdb/a.gdbtable",
    )
    with as_one_file(tmp_path / name) as packed, zipfile.ZipFile(packed) as archive:
        assert archive.namelist() == members


def test_a_folders_inputs_leave_out_side_files_and_hidden_ones(tmp_path):
    with pytest.raises(InputError, match="holds no IFC file"):
        inputs_in(tmp_path)
    touch(
        tmp_path, "a.IFC", "._a.IFC", "town.shp", "town.dbf", "notes.txt", "city.gdb/a.gdbtable", "old/b.ifc"
    )
    assert [path.name for path in inputs_in(tmp_path)] == ["a.IFC", "city.gdb", "town.shp"]
