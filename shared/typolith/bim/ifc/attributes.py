"""The text columns of the elements: their own attributes, types, materials and systems."""

from collections.abc import Iterable
from functools import cache

from typolith.bim.ifc.entities import Entity, many, related, text
from typolith.bim.ifc.structure import MAX_DEPTH, Structure

OWN_TEXT = {
    "global_id": "GlobalId",
    "name": "Name",
    "description": "Description",
    "object_type": "ObjectType",
    "tag": "Tag",
}
MATERIAL_HOLDERS = (
    "ForLayerSet",
    "ForProfileSet",
    "MaterialLayers",
    "MaterialProfiles",
    "MaterialConstituents",
    "Materials",
    "Material",
)
"""The attributes that lead from any material definition down to plain materials."""


def attribute_columns(structure: Structure, materials: list[list[Entity]]) -> dict[str, list]:
    elements, types = structure.elements, structure.types
    groups = related(structure.model, "IfcRelAssignsToGroup", "RelatedObjects", "RelatingGroup")
    return {column: [text(e, attribute) for e in elements] for column, attribute in OWN_TEXT.items()} | {
        "step_id": [element.id() for element in elements],
        "ifc_class": [element.is_a() for element in elements],
        "predefined_type": [_predefined_type(*pair) for pair in zip(elements, types, strict=True)],
        "type_name": [text(kind, "Name") for kind in types],
        "type_class": ["" if kind is None else kind.is_a() for kind in types],
        "storey": [text(storey, "Name") for storey in structure.storeys],
        "materials": [_names(found) for found in materials],
        "systems": [_names(g for g in groups.get(e.id(), ()) if g.is_a("IfcSystem")) for e in elements],
    }


def element_materials(structure: Structure) -> list[list[Entity]]:
    """Each element's plain materials, or else its type's."""
    assigned = related(structure.model, "IfcRelAssociatesMaterial", "RelatedObjects", "RelatingMaterial")

    @cache
    def plain(definition: Entity, depth: int) -> list[Entity]:
        if definition.is_a() == "IfcMaterial":
            return [definition]
        held = next(filter(None, (many(definition, holder) for holder in MATERIAL_HOLDERS)), ())
        return list(
            {m.id(): m for part in held if depth < MAX_DEPTH for m in plain(part, depth + 1)}.values()
        )

    def of(owner: Entity | None) -> list[Entity]:
        definitions = () if owner is None else assigned.get(owner.id(), ())
        return [material for definition in definitions for material in plain(definition, 0)]

    return [
        of(element) or of(kind) for element, kind in zip(structure.elements, structure.types, strict=True)
    ]


def _names(entities: Iterable[Entity]) -> str:
    return "; ".join(sorted({text(entity, "Name") for entity in entities} - {""}))


def _predefined_type(element: Entity, kind: Entity | None) -> str:
    """The type's comes first, as the schema rules. A user-defined one is given by its name."""
    for owner, custom in ((kind, "ElementType"), (element, "ObjectType")):
        found = text(owner, "PredefinedType") or text(owner, "ShapeType")
        if found == "USERDEFINED":
            return text(owner, custom) or found
        if found not in ("", "NOTDEFINED"):
            return found
    return ""
