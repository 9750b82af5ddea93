"""What reading assumed and repaired, gathered over all files and chunks."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from foxhunt_rt.market.bars import Bars, Mask, Origin

Place = Callable[[int], str]  # says where a position in some array came from


class Notes:
    """Each thing is said once, however many files or rows it applies to."""

    def __init__(self) -> None:
        self._warnings: list[str] = []
        self._layouts: list[str] = []
        self._inherited: list[Origin] = []
        self._counts: Counter[str] = Counter()
        self._first_places: dict[str, str] = {}

    @property
    def warnings(self) -> tuple[str, ...]:
        return _once(self._warnings)

    def warn(self, warning: str) -> None:
        self._warnings.append(warning)

    def layout(self, description: str) -> None:
        self._layouts.append(description)

    def repaired(self, what: str, rows: Mask, place: Place) -> None:
        if rows.any():
            self._counts[what] += int(np.count_nonzero(rows))
            self._first_places.setdefault(what, place(int(rows.argmax())))

    def inherit(self, bars: Bars) -> None:
        self._warnings += bars.warnings
        self._layouts += bars.origin.layouts
        self._inherited.append(bars.origin)

    def attach(self, bars: Bars) -> Bars:
        origins = [bars.origin, *self._inherited]
        repairs = [repair for origin in origins for repair in origin.repairs] + [
            f"{what}: {count:,}, first at {self._first_places[what]}."
            for what, count in self._counts.items()
        ]
        origin = Origin(
            layouts=_once(self._layouts),
            repairs=_once(repairs),
            symbols=tuple(sorted({pair for origin in origins for pair in origin.symbols})),
            signed_by_trades=any(origin.signed_by_trades for origin in origins),
        )
        warnings = _once([*self._warnings, *repairs, *bars.warnings])
        return replace(bars, warnings=warnings, origin=origin)


def listing(names: Sequence[str], most: int) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(name[:60] for name in names[:most]) + rest


def utc(nanoseconds: int | np.integer) -> str:
    return f"{np.datetime64(int(nanoseconds), 'ns').astype('M8[s]')} UTC"


def _once(texts: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(texts))
