import pytest

from ifc_builder import SCHEMAS, IfcBuilder, read


@pytest.mark.parametrize("schema", SCHEMAS)
def test_an_occurrence_overrides_its_type_system_by_system(schema):
    model = IfcBuilder(schema)
    kind = model.type("IfcWallType", "Brick")
    model.classify([kind], "NL-SfB", "21.10", "Outer walls")
    model.classify([kind], "Uniformat", "B2010")
    model.classify([model.element(name="own", type=kind)], "NL-SfB", "22.10", "Inner walls")
    model.classify([model.element(name="blank", type=kind)], "NL-SfB", "")
    found = read(model)
    coded = found.references[found.references.code != ""]
    assert {(found.elements.name.iloc[r.row], r.system, r.code, r.title) for r in coded.itertuples()} == {
        ("own", "NL-SfB", "22.10", "Inner walls"),
        ("own", "Uniformat", "B2010", ""),
        ("blank", "NL-SfB", "21.10", "Outer walls"),
        ("blank", "Uniformat", "B2010", ""),
    }


def test_parents_are_listed_coarsest_first_and_lead_to_the_system():
    model = IfcBuilder()
    parent = model.classify([], "Uniformat", "B20", parent=model.classify([], "Uniformat", "B"))
    model.classify([model.element()], "Uniformat", "B2010", parent=parent)
    assert read(model).references[["system", "parents"]].to_numpy().tolist() == [["Uniformat", ("B", "B20")]]


def test_a_reference_that_is_its_own_source_has_no_system():
    model = IfcBuilder()
    reference = model.classify([model.element()], "Uniformat", "B2010")
    reference.ReferencedSource = reference
    assert read(model).references[["system", "code"]].to_numpy().tolist() == [["", "B2010"]]
