"""A synthetic house of 37 elements in four categories, quick enough to run whole jobs on many times."""

import math

from ifc_builder import IfcBuilder

KINDS = {
    "21.10": ("IfcWall", (4, 0.2, 3), (0, 0, 0)),
    "23.20": ("IfcSlab", (4, 3, 0.2), (0, 0, -0.2)),
    "28.11": ("IfcColumn", (0.3, 0.25, 2.7), (1, 2, 0)),
    "28.12": ("IfcBeam", (2.4, 0.25, 0.3), (1, 2, 2.7)),
}
ROOMS = 9


def small_house(unit="m", at=(0, 0, 0), turn=0, schema="IFC4"):
    """The same house, wherever it is put. The elements of every third room have no label."""
    model = IfcBuilder(schema, unit)
    storey = model.storey("First", at[2])
    cos, sin = math.cos(math.radians(turn)), math.sin(math.radians(turn))
    for room in range(ROOMS):
        for code, (ifc_class, (length, width, height), (x, y, z)) in KINDS.items():
            x, y = x + 4.7 * (room % 5), y + 3.9 * (room // 5)
            element = model.element(
                ifc_class,
                f"{ifc_class[3:]} {'ABCD'[room % 4]}",
                box=(length * (1 + room % 4 / 23), width, height),
                at=(at[0] + x * cos - y * sin, at[1] + x * sin + y * cos, at[2] + z),
                turn=turn,
                storey=storey,
                material="Brick" if ifc_class == "IfcWall" else "Concrete",
            )
            model.properties(element, "Finish", Paint=("white", "grey")[room % 2])
            if room % 3:
                model.classify([element], "Codes", code, ifc_class[3:])
    model.aggregate(element, [model.element("IfcPlate", "Plate", box=None)])
    return model
