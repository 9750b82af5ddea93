"""Give every instrument the same signals, as they were known at each of its closes."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from zoneinfo import ZoneInfo

import numpy as np

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.features import feature_names
from foxhunt_rt.market.load_signals import Needed, not_needed
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.readers.columns.own import check_signal_count
from foxhunt_rt.market.signals import Signal, span_of
from foxhunt_rt.market.signals_warnings import (
    Gaps,
    early_stamps,
    named_for_instruments,
    unmatched_symbols,
)
from foxhunt_rt.market.universe import Universe


def with_signals(
    universe: Universe,
    tables: Sequence[Signal],
    asked: Sequence[str],
    needed: Needed | None,
    timezone: str | ZoneInfo | None,
    lag_given: bool,
) -> Universe:
    """The bars' own columns come first, in the order `asked`, unless `needed` gives an order."""
    carried = dict.fromkeys(name for bars in universe.instruments.values() for name in bars.signals)
    columns = list(dict.fromkeys(name for name in (*asked, *carried) if name in carried))
    lags = _lags(columns, tables, needed)
    warnings = [*universe.warnings, *_unused(universe, columns, lags)]

    instruments, gaps = dict(universe.instruments), Gaps()
    for name, bars in universe.instruments.items() if lags or columns else ():
        (_, closes), known = span_of(bars, timezone), dict(bars.signals)
        for signal in tables:
            rows = signal.rows_at(name, closes)
            known[signal.name] = signal.values_in(name, rows)
            gaps.add_stale(signal, name, bars, closes, rows)
        ordered = {
            each: known[each] if each in known else np.full(len(bars), np.nan) for each in lags
        }
        instruments[name] = replace(bars, signals=ordered)
        gaps.add_missing(name, instruments[name])

    warnings += () if lag_given else early_stamps(tables, instruments)
    warnings += unmatched_symbols(tables, universe.names)
    warnings += named_for_instruments(tables, universe.names)
    warnings += gaps.warnings(several=len(instruments) > 1)
    return replace(universe, instruments=instruments, warnings=tuple(warnings), signal_lags=lags)


def _lags(
    columns: Sequence[str], tables: Sequence[Signal], needed: Needed | None
) -> dict[str, int | None]:
    """Of the signals that are kept, in their order."""
    lags: dict[str, int | None] = dict.fromkeys(columns)
    if twice := [signal.name for signal in tables if signal.name in lags]:
        raise InputError(
            f"The signal {twice[0]} is both beside the bars and in --signals. Rename or drop one."
        )
    lags |= {signal.name: signal.lag for signal in tables}
    if needed is not None:
        if missing := [name for name in needed if name not in lags]:
            raise InputError(
                f"The agent needs signals that were not given: {listing(missing, 10)}. Give a "
                "table that has them with --signals FILE or, if they are columns beside the bars, "
                f"name them, like --signal-columns {missing[0]}."
            )
        return {name: lags[name] for name in needed}
    check_signal_count(len(lags), "all")
    features = {*feature_names(has_book=True), *feature_names(has_book=False)}
    if taken := [name for name in lags if name in features]:
        raise InputError(
            f"Signals have the names of built-in features: {listing(taken, 5)}. The agent has "
            "those already, so drop these columns or, if they are your own, rename them."
        )
    return lags


def _unused(
    universe: Universe, columns: Sequence[str], kept: Mapping[str, object]
) -> Iterator[str]:
    if spare := [name for name in columns if name not in kept]:
        yield not_needed(spare)
    every = (title for bars in universe.instruments.values() for title in bars.origin.unused)
    if titles := [title for title in dict.fromkeys(every) if title not in kept]:
        example = ",".join(titles[:2])
        example = example if example.replace(",", "").isidentifier() else f'"{example}"'
        is_funding = any("funding" in title.lower() for title in titles)
        yield (
            f"Numeric columns that were not used: {listing(titles, 12)}. To train on some as "
            f"signals, name them, like --signal-columns {example}."
            + " To pay funding, give a table of its payments with --funding."
            * is_funding
        )
