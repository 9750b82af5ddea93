"""Instruments on one calendar. One instrument is a universe of one.

A *step* counts the calendar: the times at which any instrument has a bar. A *row* counts all the
bars, with each instrument's after those of the one before.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.market.bars import Bars, Floats, Indices


class Span(NamedTuple):
    """Consecutive bars of one instrument."""

    instrument: int
    bars: Bars
    rows: range

    def take(self, of_rows: np.ndarray) -> np.ndarray:
        return of_rows[self.rows.start : self.rows.stop]


@dataclass(frozen=True, eq=False)
class Window:
    """Some steps, and the span of each instrument that has bars in them.

    An array over the window has those spans end to end.
    """

    time: NDArray[np.datetime64]  # of the steps
    spans: tuple[Span, ...]

    def __len__(self) -> int:
        return sum(len(span.rows) for span in self.spans)

    def take(self, of_rows: np.ndarray) -> np.ndarray:
        return joined(span.take(of_rows) for span in self.spans)

    def put(self, values: np.ndarray, of_rows: np.ndarray) -> np.ndarray:
        """The reverse of `take`. It returns `of_rows`."""
        for span, part in self.parts():
            span.take(of_rows)[:] = values[part]
        return of_rows

    def column(self, name: str) -> np.ndarray:
        return joined(getattr(span.bars, name) for span in self.spans)

    def parts(self) -> Iterator[tuple[Span, slice]]:
        """Each span, and its place in an array over the window."""
        edges = pairwise(accumulate((len(span.rows) for span in self.spans), initial=0))
        return zip(self.spans, (slice(*ends) for ends in edges), strict=True)

    def spread(self, of_instruments: np.ndarray) -> np.ndarray:
        """A value for each instrument, as one for each bar."""
        return joined(
            np.broadcast_to(of_instruments[span.instrument], len(span.rows)) for span in self.spans
        )

    @cached_property
    def steps(self) -> Indices:
        """Each bar's place in `time`."""
        return self.time.searchsorted(self.column("time"))

    @cached_property
    def by_time(self) -> Indices | slice:
        """Puts an array over the window in order of time, and then of instrument."""
        return self.steps.argsort(kind="stable") if len(self.spans) > 1 else slice(None)

    def by_instrument(self, by_time: np.ndarray) -> np.ndarray:
        """Undoes `by_time`."""
        return by_time if isinstance(self.by_time, slice) else by_time[self.by_time.argsort()]

    def sums(self, values: Floats) -> Floats:
        """Over the instruments, at each step."""
        if len(self.spans) == 1 and len(values) == len(self.time):
            return values
        return np.asarray(np.bincount(self.steps, values, len(self.time)), float)


@dataclass(frozen=True, eq=False)
class Universe:
    """`load_universe` makes one. All its instruments have bars of one size, with the same kind of
    order flow and the same signals in the same order.

    Attributes:
        instruments: By name. No two names differ only in case.
        warnings: All that was assumed or repaired in reading, the instruments' own included.
        signal_lags: Each signal's lag in seconds, or None for a column of the bars' own table.
        is_named: False for a lone instrument that is only called after its source.
    """

    instruments: Mapping[str, Bars]
    source: str
    warnings: tuple[str, ...] = ()
    signal_lags: Mapping[str, int | None] = field(default_factory=dict)
    is_named: bool = True

    @classmethod
    def of(cls, bars: Bars, name: str = "data") -> Self:
        lags = dict.fromkeys(bars.signals)
        return cls({name: bars}, bars.source, bars.warnings, lags, is_named=False)

    @property
    def names(self) -> list[str]:
        return list(self.instruments)

    @property
    def first(self) -> Bars:
        """Stands for all, in what they share."""
        return next(iter(self.instruments.values()))

    @property
    def has_funding(self) -> bool:
        return any("funding" in bars.conditions for bars in self.instruments.values())

    @property
    def rows(self) -> int:
        return sum(map(len, self.instruments.values()))

    @cached_property
    def time(self) -> NDArray[np.datetime64]:
        """The calendar."""
        times = [bars.time for bars in self.instruments.values()]
        return np.unique(np.concatenate(times)) if len(times) > 1 else times[0]

    @property
    def whole(self) -> Window:
        return self.window(range(len(self.time)))

    def window(self, steps: range, skip: int = 0) -> Window:
        """Without the first `skip` bars of each instrument's history."""
        time, spans, offset = self.time[steps.start : steps.stop], [], 0
        for instrument, bars in enumerate(self.instruments.values() if len(time) else ()):
            start = max(int(bars.time.searchsorted(time[0])), skip)
            stop = int(bars.time.searchsorted(time[-1], "right"))
            if start < stop:
                rows = range(offset + start, offset + stop)
                spans.append(Span(instrument, bars[start:stop], rows))
            offset += len(bars)
        return Window(time, tuple(spans))

    def until(self, stop: int) -> Self:
        """As it was before that step, so without the instruments that list later."""
        names, spans = self.names, self.window(range(stop)).spans
        return replace(self, instruments={names[span.instrument]: span.bars for span in spans})

    def without(self, columns: Iterable[str]) -> Self:
        gone: dict[str, Any] = dict.fromkeys(columns)
        return self.map(lambda bars: replace(bars, **gone))

    def map(self, change: Callable[[Bars], Bars]) -> Self:
        changed = {name: change(bars) for name, bars in self.instruments.items()}
        return replace(self, instruments=changed)


def joined(parts: Iterable[np.ndarray]) -> np.ndarray:
    """End to end. A lone part is not copied."""
    first, *others = parts
    return np.concatenate([first, *others]) if others else first
