"""From batches of sources to each instrument's bars. One instrument is read as many are."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.batch import Batch
from foxhunt_rt.market.readers.columns.symbols import Instrument
from foxhunt_rt.market.readers.options import Options
from foxhunt_rt.market.readers.series.merge import merge
from foxhunt_rt.market.readers.series.rows import Rows
from foxhunt_rt.market.readers.series.sorting import note_strangers, sort_rows
from foxhunt_rt.market.readers.series.steps import shown_bar_seconds
from foxhunt_rt.market.readers.too_few import TooFewBarsError
from foxhunt_rt.market.resample import out_of_session, resample
from foxhunt_rt.market.ticks.files import Tallies, TickTallies
from foxhunt_rt.market.ticks.flow import (
    common_grid,
    rows_of,
    starts_among,
    with_flow,
)
from foxhunt_rt.market.timetable import Timetable
from foxhunt_rt.spelling import folded

Loaded = dict[str, Bars | TooFewBarsError]  # by instrument


def load_instruments(
    batches: Sequence[Batch], options: Options, source: str, sizes: Sequence[int] = ()
) -> list[Loaded]:
    """What each batch holds. `sizes` are those of the bars of instruments loaded before."""
    for batch in batches:
        batch.read()
    for batch in batches:
        batch.read_undated()
    if any(batch.has_tables for batch in batches):
        options.choice.check(source)

    rows = [_rows_by_instrument(batch) for batch in batches]
    every = (parts for own in rows for parts in own.values()) if options.several else ()
    shown = [*sizes, *filter(None, map(shown_bar_seconds, every))]
    usual = max(sorted(set(shown)), key=shown.count, default=None)
    builders = [_Builder(batch, options, usual) for batch in batches]
    loaded = [builder.build(own) for builder, own in zip(builders, rows, strict=True)]
    options.signals.check(source)

    unused = options.reading.date_format and not options.reading.date_format.used
    for batch in batches if unused else ():
        batch.notes.warn("--date-format was not used: no time in the data is written that way.")
    return [builder.with_notes(own) for builder, own in zip(builders, loaded, strict=True)]


def _rows_by_instrument(batch: Batch) -> dict[Instrument, list[Rows]]:
    if not batch.ticks or (batch.parts and not batch.sorts):
        batch.picker.check(batch.source)
    instruments = batch.picker.instruments()
    return dict(zip(instruments, sort_rows(batch.parts, instruments), strict=True))


@dataclass(frozen=True)
class _Builder:
    """`usual` is the bar size of most instruments, for any that cannot show its own."""

    batch: Batch
    options: Options
    usual: int | None

    def build(self, rows: Mapping[Instrument, Sequence[Rows]]) -> Loaded:
        loaded: Loaded = {}
        for instrument, parts in rows.items():
            try:
                loaded[instrument.name] = self._from_rows(instrument, parts)
            except TooFewBarsError as error:
                if parts and not self.options.several:
                    raise
                loaded[instrument.name] = error
        return dict(self._with_ticks(loaded)) if self.batch.ticks else loaded

    def with_notes(self, loaded: Loaded) -> Loaded:
        batch = self.batch

        def noted(name: str, bars: Bars) -> Bars:
            notes = batch.notes_of(name)
            notes.share_layouts(batch.notes)
            return notes.attach(bars, name or batch.picker.chosen or batch.name, self.options.given)

        return {
            name: noted(name, bars) if isinstance(bars, Bars) else bars
            for name, bars in loaded.items()
        }

    def _from_rows(self, instrument: Instrument, parts: Sequence[Rows]) -> Bars:
        source, notes = self._source(instrument), self.batch.notes_of(instrument.name)
        if error := self.batch.unread.get(folded(instrument.name)):
            raise InputError(str(error)) if parts else error
        if not parts:
            raise TooFewBarsError(
                f"{source} has no bars. Check the export, or the filter that made it."
            )
        bars = merge(parts, self.options.stamped_at_end, instrument, source, notes, self.usual)
        if not any(instrument.contracts.values()):
            note_strangers(parts, notes)
        seconds, reading = self.options.seconds or bars.bar_seconds, self.options.reading
        return resample(bars, seconds, reading.zone, reading.clock)

    def _with_ticks(self, loaded: Loaded) -> Iterator[tuple[str, Bars | TooFewBarsError]]:
        batch, seconds = self.batch, self.options.seconds
        known = {folded(name): bars for name, bars in loaded.items() if isinstance(bars, Bars)}
        if not known and seconds is None:
            if not batch.sorts:  # there may be bars too, of which no symbol was picked
                batch.picker.check(batch.source)
            raise self._needs_bar_size(batch.ticks[0][0].name)
        clock, zone = batch.reading.clock, batch.reading.zone
        grid = common_grid([*known.values()], seconds and clock.finest(seconds))
        ticks = TickTallies(batch.ticks, grid, batch.reading)
        batch.picker.check(batch.source)

        for instrument in batch.picker.instruments():
            name, notes = instrument.name, batch.notes_of(instrument.name)
            if (bars := known.get(folded(name))) is not None:
                tallies = ticks.of(instrument, partial(starts_among, bars), notes)
            elif not ticks.has(instrument):
                yield name, loaded.get(name, TooFewBarsError(f"{name} has no trades or quotes."))
                continue
            elif seconds is None:
                raise self._needs_bar_size(self._source(instrument))
            else:
                time = ticks.times(instrument)
                timetable = clock.timetable(seconds, time, clock.finest(seconds), zone)
                if not timetable.holds(time).any():
                    raise out_of_session(self._source(instrument))
                for warning in timetable.about(time):
                    notes.warn(warning)
                tallies = ticks.of(instrument, timetable.starts, notes, timetable.holds)
                bars = self._from_ticks(instrument, tallies, timetable)
            yield name, with_flow(bars, tallies, instrument, notes)

    def _from_ticks(self, instrument: Instrument, tallies: Tallies, timetable: Timetable) -> Bars:
        source, notes = self._source(instrument), self.batch.notes_of(instrument.name)
        if self.options.stamped_at_end:
            notes.warn("--stamped end was not used: a trade or a quote has only one time.")
        bars = merge([rows_of(tallies, timetable, source, notes)], False, instrument, source, notes)
        return replace(bars, origin=replace(bars.origin, timetable=timetable))

    def _source(self, instrument: Instrument) -> str:
        return f"{instrument.name} in {self.batch.source}" if instrument.name else self.batch.source

    def _needs_bar_size(self, source: str) -> InputError:
        kinds = " and ".join(self.batch.ticks[0][1].kinds)
        return InputError(
            f"{source} holds {kinds}, not bars. Say what size of bar to make from them, like "
            "--bar 1m."
        )
