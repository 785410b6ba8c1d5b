"""What an element's representations say without meshing: its body, its layer and its colour."""

from collections import Counter
from collections.abc import Iterable
from functools import cache

from typolith.bim.ifc.entities import Entity, Model, instances, many, number, one, related, text
from typolith.bim.ifc.structure import MAX_DEPTH

NOT_BODIES = {"axis", "footprint", "box", "annotation", "profile", "clearance", "lighting", "cog", "plan"}
NOT_SURFACES = ("curve", "annotation", "point", "boundingbox", "geometriccurveset", "fillarea", "text")


def representations(element: Entity) -> tuple[Entity, ...]:
    return many(one(element, "Representation"), "Representations")


def body(element: Entity) -> list[Entity]:
    """The representations that have surfaces to mesh."""
    return [
        found
        for found in representations(element)
        if text(found, "RepresentationIdentifier").lower() not in NOT_BODIES
        and not text(found, "RepresentationType").lower().startswith(NOT_SURFACES)
        and found.is_a() == "IfcShapeRepresentation"
        and many(found, "Items")
    ]


class Presentation:
    """A layer or a colour, which can be set on a representation, on its items, or inside what they map."""

    def __init__(self, assigned: dict[int, str]) -> None:
        self._assigned = assigned
        self._counts = cache(self._count)

    def of(self, found: Iterable[Entity]) -> str:
        """The value that most of these representations' items have."""
        if not self._assigned:
            return ""
        return commonest(name for representation in found for name in self._counts(representation, 0))

    def _count(self, entity: Entity, depth: int) -> list[str]:
        if entity.id() in self._assigned:
            return [self._assigned[entity.id()]]
        if depth > MAX_DEPTH:
            return []
        kind = entity.is_a()
        if kind == "IfcShapeRepresentation":
            inner = many(entity, "Items")
        elif kind.startswith("IfcBoolean"):
            inner = many(entity, "FirstOperand")
        else:
            inner = (
                many(one(entity, "MappingSource"), "MappedRepresentation") if kind == "IfcMappedItem" else ()
            )
        names = [name for each in inner for name in self._counts(each, depth + 1)]
        return [commonest(names)] if names else []


def commonest(names: Iterable[str]) -> str:
    counts = Counter(filter(None, names))
    return min(counts, key=lambda name: (-counts[name], name), default="")


def layers(model: Model) -> Presentation:
    names: dict[int, str] = {}
    for layer in sorted(instances(model, "IfcPresentationLayerAssignment"), key=lambda e: text(e, "Name")):
        if name := text(layer, "Name"):
            for item in many(layer, "AssignedItems"):
                names.setdefault(item.id(), name)
    return Presentation(names)


def colours(model: Model, bodies: list[list[Entity]], materials: list[list[Entity]]) -> list[str]:
    """Each element's colour: that of its body, or else of its materials."""

    @cache
    def colour(style: Entity, depth: int = 0) -> str:
        if (rgb := one(style, "SurfaceColour")) is not None:
            channels = [number(rgb, channel, 0.0) for channel in ("Red", "Green", "Blue")]
            opacity = 1 - number(style, "Transparency", 0.0)
            channels += [opacity] if opacity < 0.99 else []
            return "#" + "".join(f"{round(255 * min(max(channel, 0), 1)):02x}" for channel in channels)
        inner = many(style, "Styles") or many(style, "Items")
        return min(filter(None, (colour(each, depth + 1) for each in inner if depth < 5)), default="")

    styled = ((one(style, "Item"), style) for style in instances(model, "IfcStyledItem"))
    of_items = {item.id(): found for item, style in styled if item is not None and (found := colour(style))}
    items = Presentation(of_items)
    looks = related(model, "IfcMaterialDefinitionRepresentation", "RepresentedMaterial", "Representations")
    return [
        items.of(found)
        or commonest(colour(look) for material in made_of for look in looks.get(material.id(), ()))
        for found, made_of in zip(bodies, materials, strict=True)
    ]
