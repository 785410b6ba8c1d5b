import pyarrow.parquet as pq
import pytest

from gis_builder import collected, layer, squares
from typolith.errors import InputError
from typolith.gis.extract import MANIFEST, MEASURES, BuildingExtract


def test_an_extract_of_another_version_is_refused(tmp_path):
    path = collected(tmp_path, layer(squares(2)))[0].folder / MANIFEST
    path.write_text(path.read_text().replace('"format_version": 1', '"format_version": 2'))
    with pytest.raises(InputError, match="original files"):
        BuildingExtract.load(path.parent)


def test_a_table_that_has_lost_rows_is_refused(tmp_path):
    extract, _ = collected(tmp_path, layer(squares(2)))
    pq.write_table(pq.read_table(extract.folder / MEASURES).slice(1), extract.folder / MEASURES)
    with pytest.raises(InputError, match="damaged"):
        _ = extract.measures
