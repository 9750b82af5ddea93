"""How a workflow asks for its data, once its other arguments have passed."""

from collections.abc import Mapping
from typing import Protocol

from foxhunt_rt.market.universe import Universe


class Reader(Protocol):
    def __call__(self, *, needed: Mapping[str, int | None] | None = None) -> Universe:
        """`needed` are the signals of a trained agent, as `load_universe` takes them."""
