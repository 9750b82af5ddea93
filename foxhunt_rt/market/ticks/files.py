"""Tally files of ticks, and count each tick once where the files overlap."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Mask
from foxhunt_rt.market.clocks import Nanoseconds
from foxhunt_rt.market.notes import Notes, utc
from foxhunt_rt.market.readers.columns.roles import Columns
from foxhunt_rt.market.readers.columns.sheet import Sheet
from foxhunt_rt.market.readers.columns.symbols import Instrument
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.readers.timestamps.zones import runs_backwards
from foxhunt_rt.market.ticks.events import Events
from foxhunt_rt.market.ticks.tally import condense

Grid = Callable[[Nanoseconds], Nanoseconds]  # the start of the bar that holds each time
Tallies = dict[str, pd.DataFrame]  # of "trades" and of "quotes", where there are any
TickFile = tuple[Sheet, Columns]

_ALWAYS = np.iinfo(np.int64)


@dataclass(eq=False)
class _Span:
    """One file's ticks of one kind and contract. Those from `since` up to `until` are used."""

    file: TickFile
    kind: str
    contract: int
    bars: pd.DataFrame
    since: int = _ALWAYS.min
    until: int = _ALWAYS.max

    @property
    def first(self) -> int:
        return int(self.bars["first"].iloc[0])

    @property
    def last(self) -> int:
        return int(self.bars["last"].iloc[-1])

    @property
    def is_cut(self) -> bool:
        return self.since > self.first or self.until <= self.last


class TickTallies:
    """Each file is read once, whatever it holds, on a grid that every instrument's bars fit."""

    def __init__(self, files: Sequence[TickFile], grid: Grid, reading: Reading) -> None:
        self._grid, self._reading = grid, reading
        self._spans: dict[int, list[_Span]] = defaultdict(list)
        for file in files:
            for kind, tally in _tally(file, grid, reading).items():
                for contract, bars in tally.groupby("contract"):
                    self._spans[contract].append(_Span(file, kind, contract, bars))

    def has(self, instrument: Instrument) -> bool:
        return any(self._spans[number] for number in instrument.contracts)

    def times(self, instrument: Instrument) -> Nanoseconds:
        """That of a tick in each part of the grid that has any: of trades, if there are some."""
        spans = [span for number in instrument.contracts for span in self._spans[number]]
        spans = [span for span in spans if span.kind == "trades"] or spans
        return np.concatenate([span.bars["first"].to_numpy() for span in spans])

    def of(
        self,
        instrument: Instrument,
        grid: Grid,
        notes: Notes,
        holds: Callable[[Nanoseconds], Mask] | None = None,
    ) -> Tallies:
        """Its tallies, on the grid of its own bars. `holds` says at which times ticks count."""
        groups: dict[tuple[str, int], list[_Span]] = defaultdict(list)
        for number in instrument.contracts:
            for span in self._spans[number]:
                (settled,) = instrument.settled(np.array([number]), span.file[0].name)
                groups[span.kind, settled].append(replace(span))
        groups = {key: list(_shared_out(spans, notes)) for key, spans in groups.items()}
        self._cut([span for spans in groups.values() for span in spans if span.is_cut])

        kinds: dict[str, list[pd.DataFrame]] = defaultdict(list)
        for (kind, contract), spans in groups.items():
            runs = pd.concat([span.bars for span in spans])
            if len(runs := runs[holds(runs["first"].to_numpy())] if holds else runs):
                starts = grid(runs["first"].to_numpy())
                kinds[kind].append(runs.assign(contract=contract, start=starts))
        return {kind: condense(pd.concat(runs)) for kind, runs in kinds.items()}

    def _cut(self, spans: Sequence[_Span]) -> None:
        quiet = replace(self._reading, notes=Notes())  # all that there is to say has been said
        for sheet in dict.fromkeys(span.file[0] for span in spans):
            cut = [span for span in spans if span.file[0] is sheet]
            again = _tally(cut[0].file, self._grid, quiet, cut)
            for span in cut:
                span.bars = again[span.kind][again[span.kind]["contract"] == span.contract]


def _tally(file: TickFile, grid: Grid, reading: Reading, only: Sequence[_Span] = ()) -> Tallies:
    piles: dict[str, list[pd.DataFrame]] = {}
    events, order = None, 1
    for table, time, contract in reading.in_chunks(*file):
        if events is None:
            order = -1 if runs_backwards(time) else 1
            events = Events(order < 0, reading.notes)
        for kind, ticks in events.read(table, time, contract).items():
            if len(ticks := _within(ticks, kind, only) if only else ticks):
                pile = piles.setdefault(kind, [])
                pile.append(condense(ticks.assign(start=grid(ticks["first"].to_numpy()))))
                # Condensing whenever the pile has doubled keeps both the work and the pile small.
                if sum(map(len, pile)) > 2 * len(pile[0]):
                    pile[:] = [condense(pd.concat(pile[::order]))]
    if events is None and not reading.picker.has_symbols:
        reading.notes.warn(f"{file[0].name} has no rows.")
    if events and "quotes" in piles and not events.quotes_between_trades:
        reading.notes.warn("Quotes that come only with trades miss most order flow: not used.")
        del piles["quotes"]
    return {kind: condense(pd.concat(pile[::order])) for kind, pile in piles.items()}


def _within(ticks: pd.DataFrame, kind: str, spans: Sequence[_Span]) -> pd.DataFrame:
    keep = np.zeros(len(ticks), np.bool_)
    for span in spans:
        if span.kind == kind:
            in_time = ticks["first"].between(span.since, span.until, inclusive="left")
            keep |= (in_time & (ticks["contract"] == span.contract)).to_numpy()
    return ticks[keep]


def _shared_out(spans: list[_Span], notes: Notes) -> Iterator[_Span]:
    """Give each instant to one file. Equal ticks are separate events, so none can be matched."""
    held, *rest = sorted(spans, key=lambda s: (s.first, -s.last, -s.bars["count"].sum()))
    for span in rest:
        # Files that only touch were split between ticks of one time.
        if span.first < held.last:
            _check_agreement(held, span)
            notes.warn(f"Where files overlap in time, their {span.kind} were counted once.")
            if span.last <= held.last:
                continue
            held.until = span.since = held.last
        yield held
        held = span
    yield held


def _check_agreement(earlier: _Span, later: _Span) -> None:
    """The bars that lie wholly within both must be the same in both."""
    measure = "volume" if later.kind == "trades" else "count"
    one, other = (span.bars.set_index("start")[measure] for span in (earlier, later))
    one_all, other_all = one.align(other, fill_value=0)
    starts = one_all.index
    whole = (starts > other.index[0]) | (earlier.first == later.first)
    whole &= (starts < min(one.index[-1], other.index[-1])) | (earlier.last == later.last)
    if (differs := whole & ~np.isclose(one_all, other_all, rtol=1e-6, atol=0)).any():
        raise InputError(
            f"{earlier.file[0].name} and {later.file[0].name} overlap, and have different "
            f"{later.kind} in the bar at {utc(starts[differs.argmax()])}. If they are of different "
            "venues or instruments, load one; if they are parts of one stream, join them first."
        )
