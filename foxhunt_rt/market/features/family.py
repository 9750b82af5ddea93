"""A row of a feature table: one formula, and the slots that it fills."""

from collections.abc import Callable
from dataclasses import dataclass

from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.features.rolling import Rolling, Spans
from foxhunt_rt.market.features.unitless import UnitlessBars

# Spans in bars. The fine ladder is for direction, where the right span matters most.
FINE_LADDER = (4, 8, 16, 32, 64, 128, 256, 512, 1024)
LADDER = FINE_LADDER[::2]


@dataclass(frozen=True)
class Family:
    """`formula` gives a row for each span, or for each of `parts` if those are named."""

    name: str
    formula: Callable[[UnitlessBars, Rolling, Spans], Floats]
    spans: Spans = ()
    parts: tuple[str, ...] = ()
    lifetime: float = 1  # of its parts

    @property
    def slots(self) -> tuple[str, ...]:
        return tuple(f"{self.name}_{suffix}" for suffix in self.parts or self.spans)

    @property
    def lifetimes(self) -> tuple[float, ...]:
        """For each slot, about how many bars pass before it has a value that is news."""
        return (self.lifetime,) * len(self.parts) or tuple(max(span, 1) for span in self.spans)
