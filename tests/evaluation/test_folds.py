import re
from itertools import pairwise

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


def test_one_default_fold_of_8000_bars():
    assert walk_forward(8000, Config(folds=1)) == [
        Fold(0, range(WARMUP_BARS, 4120), range(4320, 5400), range(5600, 8000))
    ]


def test_three_default_folds_of_8000_bars():
    tests = [fold.test for fold in walk_forward(8000, Config())]
    assert tests == [range(5600, 6400), range(6400, 7200), range(7200, 8000)]


@settings(deadline=None)
@given(CONFIGS, st.integers(0, 100_000))
def test_windows_are_apart_and_long_enough_and_tests_tile_the_end(config, spare):
    bars = bars_needed(config) + spare
    folds = walk_forward(bars, config)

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
        walk_forward(needed - 1, Config(**given))

    remedy = dict(re.findall(r"--set (\w+)=(\d+)", str(refusal.value)))
    assert walk_forward(needed - 1, Config(**given | remedy))


def test_five_years_of_days_get_settings_that_fit_and_a_few_bars_get_none():
    with pytest.raises(InputError, match="With --set horizon=50 --set episode_steps=128 these"):
        walk_forward(1258, Config())
    with pytest.raises(InputError, match=r"Give more data or shorter bars\.$"):
        walk_forward(300, Config())
