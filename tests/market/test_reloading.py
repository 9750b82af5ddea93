"""Bars that are loaded again: after a selection, or with reading options beside them."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from foxhunt_rt.market.bars import COLUMNS
from foxhunt_rt.market.description import describe
from foxhunt_rt.market.load import load_bars
from foxhunt_rt.market.load_universe import load_universe
from market.samples import assert_refused, assert_same_bars, has_warning, table_of

GAPS = {24: 30.0, 26: -5.0, 72: 12.5}


def futures():
    gaps = pd.Series(GAPS).reindex(range(96), fill_value=0.0)
    frame = table_of(96, step="h").assign(adjustment=gaps)
    for name in ("open", "high", "low", "close"):
        frame[name] += gaps.cumsum()
    return load_bars(frame)


def through_a_file(bars, kept, folder):
    bars.to_frame()[kept].to_csv(folder / "kept.csv", index=False)
    return folder / "kept.csv"


def by_hand(bars, kept, _):
    columns = {name: getattr(bars, name) for name in COLUMNS}
    return replace(bars, **{name: each[kept] for name, each in columns.items() if each is not None})


SELECTIONS = {
    "a frame": lambda bars, kept, _: bars.to_frame()[kept],
    "some columns": lambda bars, kept, _: bars.to_frame()[kept][[*COLUMNS[:7]]],
    "a file": through_a_file,
    "arrays": by_hand,
    "slices": lambda bars, kept, _: [bars[at : at + 1] for at in np.flatnonzero(kept)],
}


@pytest.mark.parametrize("select", SELECTIONS.values(), ids=SELECTIONS)
@pytest.mark.parametrize("seed", range(4))
def test_no_selection_turns_a_roll_into_profit(select, seed, tmp_path):
    kept = np.random.default_rng(seed).random(96) < 0.7
    kept[[0, 24]] = True, False
    bars = load_bars(select(futures(), kept, tmp_path))
    moves = np.diff(bars.close) - bars.adjustment[1:]
    np.testing.assert_allclose(moves, np.diff(table_of(96)["close"][kept]))
    assert has_warning(bars, "whose own bar was left out")


def test_a_selection_that_keeps_every_roll_changes_nothing():
    bars = futures()
    for parts in ([bars[:50], bars[40:]], [load_bars(bars[:50]), load_bars(bars[40:])]):
        assert_same_bars(again := load_bars(parts), bars)
        assert not has_warning(again, "left out")
    assert not load_bars(bars.to_frame().assign(adjustment=0.0)).adjustment.any()


def test_prices_that_were_back_adjusted_get_no_roll():
    frame = futures().to_frame()
    frame[[*COLUMNS[1:5]]] = frame[[*COLUMNS[1:5]]].sub(frame["adjustment"].cumsum(), axis=0)
    assert not load_bars(frame.assign(adjustment=0.0).drop([24, 72])).adjustment.any()


def test_a_frame_that_was_resampled_counts_each_roll_once():
    rules = dict(zip(COLUMNS[1:7], ("first", "max", "min", "last", "sum", "sum"), strict=True))
    frame = futures().to_frame().resample("5h", on="time").agg(rules)
    assert load_bars(frame).adjustment.sum() == sum(GAPS.values())


NAIVE = table_of(30, step="h").assign(time=lambda frame: frame["time"].dt.tz_localize(None))
OPTIONS = [{"timezone": "America/Chicago"}, {"stamped": "end"}]


@pytest.mark.parametrize("options", [*OPTIONS, OPTIONS[0] | OPTIONS[1]])
def test_an_option_is_applied_once(options):
    expected = load_bars(NAIVE, **options)
    for bars in (load_bars(NAIVE), expected):
        again = load_bars(load_bars(bars, **options), **options)
        assert_same_bars(again, expected)
        assert again.warnings == expected.warnings


def test_options_that_agree_pass_in_silence():
    frame = NAIVE.assign(Stamp=NAIVE["time"].dt.strftime("%H %d.%m.%Y"), ticker="AAA")
    options = {"date_format": "%H %d.%m.%Y", "columns": "time=Stamp", "timezone": "UTC"}
    bars = load_bars(frame.drop(columns="time"), **options)
    assert load_bars(bars, symbol="aaa", bar="1h", **options).warnings == ()
    assert has_warning(load_bars(load_bars(NAIVE), columns="time=1"), "--columns was not used")


def test_another_name_for_the_same_zone_agrees():
    bars = load_bars(NAIVE, timezone="America/Chicago")
    assert_same_bars(load_bars(bars, timezone="US/Central"), bars)


def test_contradictions_are_refused():
    assert_refused(load_bars(NAIVE, **OPTIONS[0]), "contradicts", timezone="Europe/London")
    assert_refused(load_bars(NAIVE.assign(ticker="AAA")), "has no BBB", "AAA", symbol="BBB")
    for options in OPTIONS:
        assert_refused(load_bars(NAIVE, bar="4h"), "Load their source again", **options)


def test_a_symbol_picks_among_bars_or_among_their_contracts():
    both = [load_bars(table_of(9, level=at).assign(ticker=f"A{at}")) for at in (10, 20)]
    assert load_bars(both, symbol="A20").close[0] == 20
    chain = load_bars(NAIVE.assign(ticker=["ESH4"] * 24 + ["ESM4"] * 6))
    assert [len(load_bars(chain, symbol=each)) for each in ("ES", "ESH4", "ESM4")] == [30, 24, 6]
    (roll,) = describe(load_universe(chain, timezone="America/Chicago"))["rolls"]
    assert (roll["time"], roll["to"]) == ("2024-01-02T06:00:00+00:00", "ESM4")
