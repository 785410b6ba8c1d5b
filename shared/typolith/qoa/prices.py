"""What machine time costs, from a table that users can replace."""

import os
import tomllib
from pathlib import Path
from typing import Literal, Self

from pydantic import Field

from typolith.errors import InputError
from typolith.summary import Record

DEFAULT_PRICES = Path(__file__).with_name("prices.toml")


class Offer(Record):
    cores: int = Field(gt=0)
    memory_gb: float = Field(gt=0)
    gpus: int = Field(0, ge=0)
    per_hour: float = Field(ge=0, allow_inf_nan=False)


class Prices(Record):
    format_version: Literal[1]
    currency: str
    machines: dict[str, Offer] = Field(min_length=1)

    @classmethod
    def load(cls) -> Self:
        """The table that TYPOLITH_PRICES names, or else the one that comes with Typolith."""
        path = Path(os.environ.get("TYPOLITH_PRICES") or DEFAULT_PRICES)
        try:
            return cls.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
        except (OSError, ValueError) as error:
            cause = " ".join(str(error).split())[:160]
            raise InputError(
                f"The price table {path} cannot be used ({cause}). Start from a copy of {DEFAULT_PRICES}."
            ) from None

    def cheapest(self, cores: int, memory_gb: float, gpus: int) -> tuple[str, float]:
        """The cheapest machine for work of this size, and its price per hour.

        Work that outgrows a machine pays for it in proportion.
        """
        alike = {name: offer for name, offer in self.machines.items() if bool(offer.gpus) == bool(gpus)}
        rates = []
        for name, offer in (alike or self.machines).items():
            times = max(1, cores / offer.cores, memory_gb / offer.memory_gb)
            rates.append((offer.per_hour * times, times, name))
        per_hour, times, name = min(rates)
        return name if times == 1 else f"{times:.3g} × {name}", per_hour
