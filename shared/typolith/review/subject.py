"""What differs between elements and buildings in a view."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd


@dataclass(frozen=True)
class Subject:
    identity: pd.DataFrame
    """file, key and type, as `Rows` has them."""
    details: pd.DataFrame
    """group (a number), name, the second and third choice with their confidence, and what else is shown."""
    arrays: dict[str, np.ndarray]
    """Geometry, as float32 or int32."""
    training: dict[str, Any]
    scheme: dict[str, list[str]] = field(default_factory=dict)
    read_again: list[int] = field(default_factory=list)
    allowed: list[str] | None = None
    more: dict[str, Any] = field(default_factory=dict)
    """Further entries for the details file."""
