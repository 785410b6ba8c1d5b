"""Properties and quantities. Each is read once, and sets with equal content are stored once."""

from typing import NamedTuple

from typolith.bim.ifc.entities import Entity, many, one, related, text, value
from typolith.bim.ifc.structure import Structure
from typolith.bim.ifc.units import NO_AMOUNT, Amount, Power, Units, written_amount

MAX_NESTING = 3
POWERS: dict[str, Power] = {
    "IfcLengthMeasure": 1,
    "IfcPositiveLengthMeasure": 1,
    "IfcNonNegativeLengthMeasure": 1,
    "IfcQuantityLength": 1,
    "IfcAreaMeasure": 2,
    "IfcQuantityArea": 2,
    "IfcVolumeMeasure": 3,
    "IfcQuantityVolume": 3,
}
VALUE_ATTRIBUTES = {
    "IfcPropertySingleValue": ("NominalValue",),
    "IfcPropertyEnumeratedValue": ("EnumerationValues",),
    "IfcPropertyListValue": ("ListValues",),
    "IfcPropertyBoundedValue": ("LowerBoundValue", "SetPointValue", "UpperBoundValue"),
    "IfcPropertyTableValue": ("DefinedValues",),
}
MEMBERS = {
    "IfcPropertySet": "HasProperties",
    "IfcElementQuantity": "Quantities",
    "IfcComplexProperty": "HasProperties",
    "IfcPhysicalComplexQuantity": "HasQuantities",
}


class Property(NamedTuple):
    name: str
    value: str
    amount: Amount


class PropertySet(NamedTuple):
    name: str
    properties: tuple[Property, ...]


class Properties:
    def __init__(self, structure: Structure, units: Units) -> None:
        self._units = units
        self._read: dict[int, list[Property]] = {}
        self._set_of: dict[int, PropertySet] = {}
        self._distinct: dict[tuple, list[Property]] = {}
        own = related(
            structure.model, "IfcRelDefinesByProperties", "RelatedObjects", "RelatingPropertyDefinition"
        )
        numbers: dict[PropertySet, int] = {}

        def numbered(definitions: list[Entity]) -> list[int]:
            found = sorted({self._set(entity) for held in definitions for entity in _unwrapped(held)})
            return [numbers.setdefault(each, len(numbers)) for each in found if each.properties]

        of_type: dict[int, list[int]] = {}
        self.element_sets: list[list[tuple[int, bool]]] = []
        """Each element's positions in `sets`, and whether they come from its type. Its own come last."""
        for element, kind in zip(structure.elements, structure.types, strict=True):
            type_id = 0 if kind is None else kind.id()
            if type_id not in of_type:
                of_type[type_id] = numbered([*many(kind, "HasPropertySets"), *own.get(type_id, ())])
            sets = dict.fromkeys(of_type[type_id], True) | dict.fromkeys(
                numbered(own.get(element.id(), [])), False
            )
            self.element_sets.append(sorted(sets.items(), key=lambda pair: not pair[1]))
        self.sets = list(numbers)

    def _set(self, entity: Entity) -> PropertySet:
        if entity.id() not in self._set_of:
            members = self._members(entity, 0) if entity.is_a() in MEMBERS else self._predefined(entity)
            self._set_of[entity.id()] = PropertySet(text(entity, "Name"), tuple(sorted(members)))
        return self._set_of[entity.id()]

    def _members(self, holder: Entity, depth: int) -> list[Property]:
        found = []
        for member in many(holder, MEMBERS[holder.is_a()]):
            step_id = member.id()
            if step_id not in self._read:
                self._read[step_id] = []
                self._read[step_id] = self._property(member, depth)
            found += self._read[step_id]
        return found

    def _property(self, entity: Entity, depth: int) -> list[Property]:
        """A complex property gives one for each of its members."""
        kind, name = entity.is_a(), text(entity, "Name")
        if kind in MEMBERS:
            members = self._members(entity, depth + 1) if depth < MAX_NESTING else []
            return [member._replace(name=f"{name}.{member.name}") for member in members]
        if kind == "IfcPropertyReferenceValue":
            return [Property(name, text(one(entity, "PropertyReference"), "Name"), NO_AMOUNT)]
        unit = one(entity, "Unit")
        if kind in VALUE_ATTRIBUTES:
            wrapped = [each for attribute in VALUE_ATTRIBUTES[kind] for each in many(entity, attribute)]
            held = [(value(each, 0), each.is_a()) for each in wrapped]
        else:
            held = [(value(entity, 3), kind)]  # A quantity's fourth attribute.
        # Most tools write the same property again for every element.
        key = name, repr(held), None if unit is None else unit.id()
        if key not in self._distinct:
            values = [self._valued(name, *each, unit) for each in held]
            joined = Property(name, ", ".join(each.value for each in values), NO_AMOUNT)
            self._distinct[key] = values if len(values) == 1 else [joined]
        return self._distinct[key]

    def _predefined(self, entity: Entity) -> list[Property]:
        """Sets such as IfcDoorLiningProperties hold their values as attributes, after a root's four."""
        found = []
        for position in range(4, len(entity)):
            held, name = value(entity, position), entity.attribute_name(position)
            if isinstance(held, str | float):
                is_length = name.endswith(("Depth", "Thickness"))
                found.append(self._valued(name, held, "IfcLengthMeasure" if is_length else "", None))
        return found

    def _valued(self, name: str, held: object, kind: str, unit: Entity | None) -> Property:
        if isinstance(held, str):
            return Property(name, held.strip(), written_amount(held.strip()))
        if isinstance(held, bool):
            return Property(name, str(held).lower(), NO_AMOUNT)
        if isinstance(held, int | float):
            return Property(name, f"{held:.15g}", self._units.amount(held, POWERS.get(kind, 0), unit))
        return Property(name, "", NO_AMOUNT)


def _unwrapped(definition: Entity) -> tuple[Entity, ...]:
    """IFC4 lets one relationship hold a set of sets."""
    return (definition,) if definition.id() else many(definition, 0)
