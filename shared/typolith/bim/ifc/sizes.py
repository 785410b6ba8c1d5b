"""The sizes that a file states in quantities and properties, for elements that have no shape to measure."""

import math
import re
from functools import cache

from typolith.bim.ifc.entities import Entity, number
from typolith.bim.ifc.properties import Properties
from typolith.bim.ifc.units import Amount, Power, Units

STATED: dict[str, tuple[Power, str]] = {
    "length": (1, "length länge laenge lengte longueur longitud lunghezza pituus längd długość длина"),
    "width": (1, "width breite breedte largeur ancho larghezza leveys bredd szerokość ширина thickness"),
    "height": (1, "height höhe hoehe hoogte hauteur altura altezza korkeus höjd wysokość высота"),
    "volume": (3, "volume volumen inhoud tilavuus volym objętość объем"),
    "bottom_area": (2, "bottomarea footprintarea grundfläche"),
}
"""Each size's power and its names, the most trusted first."""
QUALIFIERS = ("net", "", "overall", "nominal", "gross")
NAMES = {
    qualifier + name: (size, (name_rank, qualifier_rank))
    for size, (_, names) in STATED.items()
    for name_rank, name in enumerate(names.split())
    for qualifier_rank, qualifier in enumerate(QUALIFIERS)
}
SMALLEST_MM = 10
"""Bare numbers that would make a whole element smaller than this are metres, as in many COBie files."""


class StatedSizes:
    def __init__(self, properties: Properties, units: Units) -> None:
        self._properties, self._units = properties, units
        self._in_set = cache(self._candidates)

    def of(self, row: int, element: Entity) -> list[float]:
        """In the order of STATED; NaN where the file is silent. An element's own beats its type's."""
        candidates = [
            ((from_type, *rank), size, amount)
            for position, from_type in self._properties.element_sets[row]
            for size, rank, amount in self._in_set(position)
        ]
        for size, attribute in (("width", "OverallWidth"), ("height", "OverallHeight")):
            if (found := number(element, attribute, 0.0)) > 0:
                candidates.append(((False, -1, 0), size, self._units.amount(found, 1)))
        best = {size: amount for _, size, amount in sorted(candidates, reverse=True)}
        sizes = {
            size: amount.number if amount.power else self._units.amount(amount.number, STATED[size][0]).number
            for size, amount in best.items()
        }
        lengths = [size for size in best if STATED[size][0] == 1]
        if all(not best[size].power and sizes[size] < SMALLEST_MM for size in lengths):
            sizes |= {size: 1000 * best[size].number for size in lengths}
        if sizes.get("width", 0) > sizes.get("length", math.inf):
            sizes["length"], sizes["width"] = sizes["width"], sizes["length"]
        return [sizes.get(size, math.nan) for size in STATED]

    def _candidates(self, position: int) -> list[tuple[str, tuple[int, int], Amount]]:
        named = (
            (NAMES.get(re.sub(r"[\W_]", "", found.name.casefold())), found.amount)
            for found in self._properties.sets[position].properties
            if found.amount.number > 0
        )
        return [
            (*known, amount) for known, amount in named if known and amount.power in (0, STATED[known[0]][0])
        ]
