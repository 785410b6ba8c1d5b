"""Read attributes that may be absent from a schema, unset, or of the wrong kind, as in real files."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, TypeAlias

import ifcopenshell

Entity: TypeAlias = ifcopenshell.entity_instance
Model: TypeAlias = ifcopenshell.file


def value(entity: Entity | None, attribute: str | int) -> Any:
    # A wrapped value, such as IfcLabel('a'), has no id. Asked for more than its content, it crashes.
    if entity is None or (attribute != 0 and not entity.id()):
        return None
    try:
        return entity.get_argument(attribute)  # Many times faster than attribute access.
    except RuntimeError:
        return None


def text(entity: Entity | None, attribute: str | int) -> str:
    found = value(entity, attribute)
    return found.strip() if isinstance(found, str) else ""


def number(entity: Entity | None, attribute: str | int, default: float) -> float:
    found = value(entity, attribute)
    found = value(found, 0) if _is_entity(found) else found
    return found if isinstance(found, float | int) else default


def one(entity: Entity | None, attribute: str) -> Entity | None:
    found = value(entity, attribute)
    return found if _is_entity(found) else None


def many(entity: Entity | None, attribute: str | int) -> tuple[Entity, ...]:
    """The entities that an attribute holds, whether one or a list."""
    found = value(entity, attribute)
    if _is_entity(found):
        return (found,)
    return found if isinstance(found, tuple) and found and _is_entity(found[0]) else ()


def instances(model: Model, ifc_class: str) -> list[Entity]:
    """All entities of a class, and none if the model's schema lacks it."""
    try:
        return model.by_type(ifc_class)
    except RuntimeError:
        return []


def pairs(model: Model, relationship: str, left: str, right: str) -> Iterator[tuple[Entity, Entity]]:
    """Each pair that the relationships of a class join, given the names of their two sides."""
    for link in instances(model, relationship):
        others = many(link, right)
        for entity in many(link, left):
            for other in others:
                yield entity, other


def related(model: Model, relationship: str, left: str, right: str) -> dict[int, list[Entity]]:
    """By the step id of each entity on the left, those on the right."""
    found = defaultdict(list)
    for entity, other in pairs(model, relationship, left, right):
        found[entity.id()].append(other)
    return dict(found)


def first_by_name(entities: list[Entity]) -> Entity:
    """A choice among several where the schema allows one. It does not depend on their order in the file."""
    if len(entities) == 1:
        return entities[0]
    return min(entities, key=lambda entity: (text(entity, "Name"), text(entity, "GlobalId")))


def _is_entity(found: object) -> bool:
    return isinstance(found, ifcopenshell.entity_instance)
