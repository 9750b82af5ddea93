import re
from datetime import date
from itertools import pairwise

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from foxhunt_rt import Config, InputError
from foxhunt_rt.evaluation.folds import Fold, bars_needed, walk_forward
from foxhunt_rt.market.features import WARMUP_BARS

CONFIGS = st.builds(
    Config,
    folds=st.integers(1, 12),
    horizon=st.integers(2, 500),
    time_limit=st.none() | st.integers(1, 900),
    episode_steps=st.integers(2, 2000),
)


DAYS = pd.bdate_range("1989-01-02", "2021-02-12").to_numpy("M8[ns]")


def folds_of(bars, config):
    return walk_forward(np.arange(bars).astype("M8[m]").astype("M8[ns]"), config)


def days_of(window):
    return tuple(str(DAYS[bar])[:10] for bar in (window[0], window[-1]))


def test_one_default_fold_of_8000_bars():
    assert folds_of(8000, Config(folds=1)) == [
        Fold(0, range(WARMUP_BARS, 4120), range(4320, 5400), range(5600, 8000))
    ]


def test_three_default_folds_of_8000_bars():
    tests = [fold.test for fold in folds_of(8000, Config())]
    assert tests == [range(5600, 6400), range(6400, 7200), range(7200, 8000)]


@settings(deadline=None)
@given(CONFIGS, st.integers(0, 100_000))
def test_windows_are_apart_and_long_enough_and_tests_tile_the_end(config, spare):
    bars = bars_needed(config) + spare
    folds = folds_of(bars, config)

    assert len(folds) == config.folds
    assert (folds[0].test.start, folds[-1].test.stop) == (bars - bars * 3 // 10, bars)
    assert all(before.test.stop == after.test.start for before, after in pairwise(folds))
    for fold in folds:
        assert fold.train.start == WARMUP_BARS
        assert len(fold.train) > config.episode_steps
        for before, after in pairwise((fold.train, fold.validation, fold.test)):
            assert after.start - before.stop >= max(config.horizon, config.time_limit or 0)
            assert min(len(before), len(after)) > config.horizon


@pytest.mark.parametrize("given", [{}, {"folds": 20}, {"time_limit": 3000}])
def test_too_few_bars_says_how_many_are_needed_and_gives_remedies_that_work(given):
    needed = bars_needed(Config(**given))
    with pytest.raises(InputError, match=f"has {needed - 1:,} bars.* needs {needed:,}") as refusal:
        folds_of(needed - 1, Config(**given))

    remedy = dict(re.findall(r"--set (\w+)=(\d+)", str(refusal.value)))
    assert folds_of(needed - 1, Config(**given | remedy))


def test_five_years_of_days_get_settings_that_fit_and_a_few_bars_get_none():
    with pytest.raises(InputError, match="With --set horizon=50 --set episode_steps=128 these"):
        folds_of(1258, Config())
    with pytest.raises(InputError, match=r"Give more data or shorter bars\.$"):
        folds_of(300, Config())


def test_a_refit_follows_the_calendar_from_the_tests_start_and_ignores_folds():
    config = Config(test_start=date(1995, 1, 1), test_end="2007-12-31", refit="5y", folds=9)
    assert [days_of(fold.test) for fold in walk_forward(DAYS, config)] == [
        ("1995-01-02", "1999-12-31"),
        ("2000-01-03", "2004-12-31"),
        ("2005-01-03", "2007-12-31"),
    ]


def test_months_are_counted_from_the_start_and_not_from_a_short_month():
    config = Config(test_start="2020-01-31", test_end="2020-04-29", refit="1 MO")
    starts = [days_of(fold.test)[0] for fold in walk_forward(DAYS, config)]
    assert starts == ["2020-01-31", "2020-03-02", "2020-03-31"]


def test_days_and_months_are_those_of_the_offset_that_they_are_given_in():
    hours = np.arange("2024-10-01", "2025-06-01", dtype="datetime64[h]").astype("datetime64[ns]")
    config = Config(test_start="2025-03-01+09:00", test_end="2025-04-30-05:00", refit="1mo")
    edges = [hours[[fold.test.start, fold.test.stop]] for fold in walk_forward(hours, config)]
    assert np.datetime_as_string(edges, "h").tolist() == [
        ["2025-02-28T15", "2025-03-31T15"],
        ["2025-03-31T15", "2025-04-30T15"],
        ["2025-04-30T15", "2025-05-01T05"],
    ]


def test_no_bar_after_the_tests_end_bears_on_a_fold():
    folds = walk_forward(DAYS, Config(test_end="2004-12-31"))
    assert folds == walk_forward(DAYS[np.datetime64("2005") > DAYS], Config())


def test_a_rolling_window_holds_training_and_validation():
    config = Config(test_start="2010-01-01", refit="5y", train_span="8y", horizon=20)
    folds = walk_forward(DAYS, config)
    assert [days_of(fold.train)[0] for fold in folds] == ["2002-01-01", "2007-01-01", "2012-01-02"]
    for fold in folds:
        assert len(fold.validation) == (fold.validation.stop - fold.train.start) // 5
    assert walk_forward(DAYS, Config(train_span="999y")) == walk_forward(DAYS, Config())


@settings(deadline=None, derandomize=True, max_examples=50)
@given(st.integers(1, 40), st.sampled_from(["d", "w", "mo", "y"]), st.integers(3, 200))
def test_refits_tile_the_tests_with_no_stub_whatever_the_holidays(count, unit, tested):
    times = DAYS[np.random.default_rng(tested).random(len(DAYS)) < 0.7]
    folds = walk_forward(times, Config(test_start=times[-tested], refit=f"{count}{unit}"))
    assert [bar for fold in folds for bar in fold.test] == list(
        range(len(times) - tested, len(times))
    )
    assert min(len(fold.test) for fold in folds) >= 3


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"test_start": "9999-01-01"}, "would have 0 bars.* runs from 1989-01-02"),
        ({"test_end": "0001-01-01"}, "would have 0 bars"),
        ({"test_start": "2005-01-01", "test_end": "2004-01-01"}, "would have 0 bars"),
        ({"test_start": "2021-02-05"}, "6 bars, too few for 3 folds"),
        ({"test_start": "1991-01-01"}, "Fold 0's test starts at 1991-01-01 .* later test_start"),
        ({"train_span": "1y"}, "need 513 and 201. Set a longer train_span"),
        ({"refit": "1h"}, "over 1,000 periods of refit=1h"),
        ({"refit": "3m"}, "refit cannot be '3m': write .* 3mo"),
        ({"train_span": 500}, "train_span cannot be 500"),
        ({"test_start": "01/02/1995"}, "write it like 1995-01-01"),
        ({"test_end": 2004}, "test_end cannot be 2004"),
    ],
)
def test_dates_that_leave_no_fold_are_refused_with_the_remedy(given, words):
    with pytest.raises(InputError, match=words):
        walk_forward(DAYS, Config(**given))
