import numpy as np
import pytest

from foxhunt_rt import Config
from support.lone import account_of


def account(pnl, days=1.0, close=100.0, **settings):
    time = np.datetime64("2020", "ns") + np.linspace(0, days * 86_400, len(pnl)).astype("m8[s]")
    return account_of(time, np.zeros(len(pnl)) + close, np.array(pnl, float), Config(**settings))


def test_the_default_capital_buys_the_largest_position_at_the_first_close():
    assert account([0, 1], close=[40, 90], positions=(-3, 0, 2), point_value=50).capital == 6000


def test_equity_is_the_capital_plus_the_cash_and_a_drawdown_is_a_share_of_its_peak():
    own = account([0, 10, -15, 2], capital=1000, point_value=50)
    assert list(own.equity) == [1000, 1500, 750, 850]
    assert own.money() == {
        "capital": 1000,
        "total_return": -0.15,
        "annual_return": None,
        "equity_drawdown": 0.5,
        "ruined": False,
    }


def test_a_price_that_halves_doubles_and_halves_lost_half_whatever_its_returns_add_up_to():
    earnings = account([0, -50, 50, -50], close=[100, 50, 100, 50]).earnings(365)
    assert (earnings["total_return"], earnings["equity_drawdown"]) == (-0.5, 0.5)
    assert (earnings["net_return"], earnings["max_drawdown"]) == (0, 0.5)


@pytest.mark.parametrize(
    ("gain", "years", "annual"),
    [(21, 2, 0.1), (-19, 2, -0.1), (10, 0.5, 0.21), (10, 0.49, None), (-130, 2, -1)],
)
def test_the_annual_return_is_compounded_and_needs_half_a_year(gain, years, annual):
    assert account([0, gain], 365.25 * years).money()["annual_return"] == pytest.approx(annual)


@pytest.mark.parametrize(("fall", "ruined"), [(99, False), (100, True), (150, True)])
def test_an_account_that_once_had_nothing_is_ruined_although_it_recovers(fall, ruined):
    money = account([0, -fall, 200]).money()
    assert (money["ruined"], money["equity_drawdown"]) == (ruined, pytest.approx(fall / 100))
