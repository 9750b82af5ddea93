import numpy as np
import pandas as pd
import pytest

from cli.shell import foxhunt
from foxhunt_rt.market.synthetic import planted_sample


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def test_a_later_end_adds_days_and_changes_none(tmp_path):
    done = foxhunt("sample", tmp_path, "--end", "2010-03-05")
    assert done.status == 0 and "made up" in done.stdout
    before = contents(tmp_path)
    assert foxhunt("sample", tmp_path, "--end", "2010-03-08").status == 0
    for name in ("bars.csv", "signals.csv"):
        added = contents(tmp_path)[name].removeprefix(before[name]).splitlines()
        assert [line[:10] for line in added] == [b"2010-03-08"] * 4


@pytest.mark.parametrize("name", ["bars.csv", "signals.csv"])
def test_a_users_own_file_is_kept_and_nothing_is_written(tmp_path, name):
    (tmp_path / name).write_text("mine")
    done = foxhunt("sample", tmp_path, "--end", "2010-03-05")
    assert done.status == 2 and name in done.stderr
    assert contents(tmp_path) == {name: b"mine"}


@pytest.mark.parametrize("end", ["2010-01-03", "2100-01-01", "tomorrow"])
def test_an_end_that_it_cannot_reach_is_refused(tmp_path, end):
    done = foxhunt("sample", tmp_path, "--end", end)
    assert done.status == 2 and "--end" in done.stderr
    assert not contents(tmp_path)


@pytest.mark.parametrize("seed", range(1, 5))
def test_the_signal_foretells_the_next_day_whatever_the_seed(seed):
    markets = planted_sample(4, 4000, seed).values()
    skills = [
        np.corrcoef(each.signal[:-1], pd.Series(each.bars.close).pct_change()[1:])[0, 1]
        for each in markets
    ]
    assert np.mean(skills) == pytest.approx(0.15, abs=0.03)
