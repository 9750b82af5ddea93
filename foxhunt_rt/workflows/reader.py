"""How a workflow asks for its data, once its other arguments have passed."""

from collections.abc import Mapping
from typing import Protocol

from foxhunt_rt.market.timetable import BarClock
from foxhunt_rt.market.universe import Universe


class Reader(Protocol):
    def __call__(
        self, *, clock: BarClock | None = None, needed: Mapping[str, int | None] | None = None
    ) -> Universe:
        """Both are as `load_universe` takes them."""
