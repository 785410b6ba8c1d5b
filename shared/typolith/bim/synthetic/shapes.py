"""The shapes of the synthetic building's products, from boxes and cylinders, in metres.

Each function takes a width (x), a depth (y) and a height (z). The origin is the lowest corner.
"""

from typing import NamedTuple

Triple = tuple[float, float, float]
GLASS, STEEL, PANEL = "#9fc9df66", "#4a5058", "#1f3a5f"


class Part(NamedTuple):
    size: Triple
    at: Triple = (0, 0, 0)
    colour: str | None = None
    """The product's own, if None."""
    axis: str = ""
    """With "x" or "z", the cylinder along that axis which fills the box."""


def block(w: float, d: float, h: float) -> list[Part]:
    return [Part((w, d, h))]


def post(w: float, d: float, h: float) -> list[Part]:
    return [Part((w, d, h), axis="z")]


def pipe(w: float, d: float, h: float) -> list[Part]:
    return [Part((w, d, h), axis="x" if w > h else "z")]


def girder(w: float, d: float, h: float) -> list[Part]:
    flanges = [Part((w, d, 0.015), (0, 0, z)) for z in (0, h - 0.015)]
    return [*flanges, Part((w, 0.01, h - 0.03), (0, d / 2 - 0.005, 0.015))]


def window(w: float, d: float, h: float) -> list[Part]:
    panes = max(1, round(w / 1.1))
    uprights = [Part((0.06, d, h - 0.12), (i * (w - 0.06) / panes, 0, 0.06)) for i in range(panes + 1)]
    rails = [Part((w, d, 0.06), (0, 0, z)) for z in (0, h - 0.06)]
    return [*uprights, *rails, Part((w - 0.12, 0.02, h - 0.12), (0.06, d / 2 - 0.01, 0.06), GLASS)]


def door(w: float, d: float, h: float, leaf: str | None = None) -> list[Part]:
    return [
        *(Part((0.05, d, h - 0.05), (x, 0, 0)) for x in (0, w - 0.05)),
        Part((w, d, 0.05), (0, 0, h - 0.05)),
        Part((w - 0.1, 0.04, h - 0.05), (0.05, d / 2 - 0.02, 0), leaf),
        Part((0.12, 0.14, 0.02), (w - 0.24, d / 2 - 0.07, 1.04), STEEL),
    ]


def glazed_door(w: float, d: float, h: float) -> list[Part]:
    return door(w, d, h, GLASS)


def flight(w: float, d: float, h: float) -> list[Part]:
    steps = round(h / 0.18)
    going, rise = w / steps, h / steps
    return [Part((going * 1.2, d, rise), (i * going, 0, i * rise)) for i in range(steps)]


def railing(w: float, d: float, h: float) -> list[Part]:
    bars = max(2, round(w / 0.25))
    uprights = [
        Part((0.02, 0.02, h - 0.04), (i * (w - 0.02) / bars, d / 2 - 0.01, 0)) for i in range(bars + 1)
    ]
    return [*uprights, Part((w, d, 0.04), (0, 0, h - 0.04))]


def table(w: float, d: float, h: float) -> list[Part]:
    legs = [
        Part((0.04, 0.04, h - 0.03), (x, y, 0), STEEL) for x in (0.02, w - 0.06) for y in (0.02, d - 0.06)
    ]
    return [Part((w, d, 0.03), (0, 0, h - 0.03)), *legs]


def chair(w: float, d: float, h: float) -> list[Part]:
    return [*table(w, d, 0.46), Part((w, 0.04, h - 0.46), (0, 0, 0.46))]


def shelves(w: float, d: float, h: float) -> list[Part]:
    boards = round(h / 0.38)
    return [
        *(Part((0.02, d, h), (x, 0, 0)) for x in (0, w - 0.02)),
        *(Part((w - 0.04, d, 0.02), (0.02, 0, i * (h - 0.02) / boards)) for i in range(boards + 1)),
    ]


def bowl(w: float, d: float, h: float) -> list[Part]:
    return [
        Part((w / 2, w / 2, h * 0.6), (w / 4, d - w * 0.75, 0), axis="z"),
        Part((w, w, h * 0.2), (0, d - w, h * 0.6), axis="z"),
        Part((w, d - w, h * 0.4), (0, 0, h * 0.6)),
    ]


def solar_panel(w: float, d: float, h: float) -> list[Part]:
    return [part._replace(colour=part.colour or PANEL) for part in table(w, d, h)]
