import pytest

from foxhunt_rt.evaluation.statistics import wilson_interval
from foxhunt_rt.workflows.smoke.h6 import Screen, screen


@pytest.mark.parametrize(
    ("wins", "trades", "expected"),
    [
        (506, 1000, Screen("passes", supported=False)),
        (505, 1000, Screen("inconclusive", supported=False)),
        (503, 1000, Screen("inconclusive", supported=False)),
        (502, 1000, Screen("falsified", supported=False)),
        (600, 1000, Screen("passes", supported=True)),
        (400, 1000, Screen("falsified", supported=True)),
        (5_035_000, 10_000_000, Screen("inconclusive", supported=True)),
        (0, 0, Screen("inconclusive", supported=False)),
    ],
)
def test_the_screen_reads_the_gross_win_rate_and_its_interval(wins, trades, expected):
    rate = wins / trades if trades else None
    figures = {"gross_win_rate": rate, "gross_win_rate_interval": wilson_interval(rate, trades)}
    assert screen(figures) == expected
