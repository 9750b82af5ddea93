"""What is legal in signals that were joined to bars, but is more often a mistake."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from foxhunt_rt.market.bars import Bars, Indices, Mask
from foxhunt_rt.market.clocks import NANOSECONDS, Nanoseconds
from foxhunt_rt.market.notes import listing, utc
from foxhunt_rt.market.resample import duration
from foxhunt_rt.market.signals import Signal
from foxhunt_rt.spelling import folded

_STALE_STEPS = 5  # of a signal's own, which lets a daily one pass a long weekend
_STALE_BARS = 3  # that have seen the same row, which lets any signal pass a night
_MOST_STAMPS, _MOST_BARS = 0.9, 0.6  # the shares that coincide, if stamps are bar starts
_ENOUGH_STAMPS = 3
_LATEST_STAMPS = 100


class Gaps:
    """Counts the bars at which signals are missing or stale, an instrument at a time."""

    def __init__(self) -> None:
        # By the words of the warning: each signal's count, the instruments, and the first time.
        self._counts: dict[str, dict[str, int]] = defaultdict(lambda: defaultdict(int))
        self._instruments: dict[str, dict[str, None]] = defaultdict(dict)
        self._first: dict[str, int] = {}

    def add_missing(self, name: str, bars: Bars) -> None:
        what = "missing, since they have no value yet and none is filled backwards"
        for signal, values in bars.signals.items():
            self._count(what, signal, name, np.isnan(values), bars)

    def add_stale(
        self, signal: Signal, name: str, bars: Bars, closes: Nanoseconds, rows: Indices
    ) -> None:
        """`rows` are those of the signal that the bars see."""
        stamps, later = signal.of(name).time, rows[_STALE_BARS:]
        stale = np.zeros(len(rows), np.bool_)
        stale[_STALE_BARS:] = (later == rows[:-_STALE_BARS]) & (later >= 0)
        if stale.any():
            step = np.median(np.diff(stamps)) if len(stamps) > 1 else bars.bar_seconds * NANOSECONDS
            age = closes[stale] - signal.lag * NANOSECONDS - stamps[rows[stale]]
            stale[stale] = age > _STALE_STEPS * step
        what = f"stale, with no new value for over {_STALE_STEPS} of their usual steps"
        self._count(what, signal.name, name, stale, bars)

    def warnings(self, several: bool) -> Iterator[str]:
        for what, counts in self._counts.items():
            names = [f"{name[:40]} at {count:,}" for name, count in counts.items()]
            whose = f" of {listing([*self._instruments[what]], 5)}" if several else ""
            yield (
                f"At some bars{whose}, signals are {what}: {listing(names, 8)}. The first such "
                f"bar is at {utc(self._first[what])}."
            )

    def _count(self, what: str, signal: str, name: str, rows: Mask, bars: Bars) -> None:
        if rows.any():
            first = int(bars.time.view(np.int64)[rows.argmax()])
            self._counts[what][signal] += int(np.count_nonzero(rows))
            self._instruments[what][name] = None
            self._first[what] = min(first, self._first.get(what, first))


def unmatched_symbols(signals: Sequence[Signal], names: Sequence[str]) -> Iterator[str]:
    known = {"", *map(folded, names)}
    if strays := [signal for signal in signals if signal.series.keys() - known]:
        symbols = sorted({symbol for signal in strays for symbol in signal.series} - known)
        sources = listing(list(dict.fromkeys(signal.source for signal in strays)), 3)
        yield (
            f"Symbols in {sources} that match no instrument, and were not used: "
            f"{listing(symbols, 8)}. The instruments are {listing(names, 5)}. A table without a "
            "symbol column applies to them all."
        )


def named_for_instruments(signals: Sequence[Signal], names: Sequence[str]) -> Iterator[str]:
    known = {*map(folded, names)}
    shared = (each.name for each in signals if "" in each.series)
    owned = [name for name in shared if {folded(name), folded(name.rpartition(".")[0])} & known]
    if len(owned) > 1:
        yield (
            f"The signals {listing(owned, 5)} are named for instruments, yet every instrument sees "
            "them all. For each to see its own, give one table with a symbol column."
        )


def early_stamps(signals: Sequence[Signal], instruments: Mapping[str, Bars]) -> Iterator[str]:
    """For signals whose lag the user has not thought about."""
    suspects = [each.name for each in signals if _is_stamped_at_starts(each, instruments)]
    if suspects:
        one_bar = duration(next(iter(instruments.values())).bar_seconds)
        yield (
            f"The stamps of {listing(suspects, 8)} are the bars' starts. A stamp says when a value "
            "became known, so one that was computed from its bar is seen a bar early, which leaks "
            f"the future. If so, pass --signal-lag {one_bar}, or put it beside the bars and name "
            "it with --signal-columns. If the stamps are right, say so with --signal-lag 0."
        )


def has_ended(signal: Signal, name: str, close: int) -> bool:
    """Whether even its last row is stale by then."""
    stamps = signal.of(name).time[-_LATEST_STAMPS:]
    if len(stamps) < 2:
        return False
    age = close - signal.lag * NANOSECONDS - stamps[-1]
    return bool(age > _STALE_STEPS * np.median(np.diff(stamps)))


def _is_stamped_at_starts(signal: Signal, instruments: Mapping[str, Bars]) -> bool:
    """Judged on the longest instrument that it is for. Only a break in trading tells starts from
    ends, so in a market that never closes both count as starts."""
    own = [name for name in instruments if len(signal.of(name).time)]
    if signal.by_day or signal.lag or not own:
        return False
    name = max(own, key=lambda name: len(instruments[name]))
    stamps, bars = signal.of(name).time, instruments[name]
    starts, length = bars.time.view(np.int64), bars.bar_seconds * NANOSECONDS
    stamps = _between(stamps, starts[0], starts[-1] + length)
    if len(stamps) < _ENOUGH_STAMPS:
        return False
    at_starts, at_ends = (
        int((starts.take(starts.searchsorted(time), mode="clip") == time).sum())
        for time in (stamps, stamps - length)
    )
    spanned = len(_between(starts, stamps[0], stamps[-1]))
    return at_starts >= max(at_ends, _MOST_STAMPS * len(stamps), _MOST_BARS * spanned)


def _between(time: Nanoseconds, first: int, last: int) -> Nanoseconds:
    return time[time.searchsorted(first) : time.searchsorted(last, "right")]
