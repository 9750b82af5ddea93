"""Dividends reach training, its baselines and a study's arms."""

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from support.runs import TINY, market

CASH = 0.05


@pytest.fixture(scope="module")
def paying():
    rows = foxhunt_rt.load_bars(market()).to_frame().assign(adjustment=0.0)
    return rows.assign(dividend=CASH * (rows.index % 10 == 0))


def test_buy_and_hold_keeps_them_across_folds(paying):
    def run(**settings):
        settings |= {"folds": 2, "epochs": 1, "columns": "dividend=dividend", "cost_bps": 0}
        return foxhunt_rt.train(paying, device="cpu", **TINY | settings)

    paid, unpaid = run(), run(dividends=False)
    held = paying[paying["time"] > paid.bars["time"][1]]
    gain = paid["test"]["buy_and_hold"]["cash_pnl"] - unpaid["test"]["buy_and_hold"]["cash_pnl"]
    assert gain == pytest.approx(held["dividend"].sum())
    assert paid["data"]["rolls"] == []


def test_a_studys_arms_may_differ_in_them(paying, tmp_path):
    arms = {"paid": {}, "unpaid": {"dividends": False}}
    settings = TINY | {"epochs": 1, "columns": "dividend=dividend", "device": "cpu"}
    foxhunt_rt.study(paying, tmp_path, arms=arms, seeds=1, **settings)
    paid, unpaid = (
        pd.read_parquet(next(tmp_path.glob(f"arm-{arm}/*/fold-0/hindsight.parquet")))
        for arm in (0, 1)
    )
    gains = paid["buy_and_hold_cash"] - unpaid["buy_and_hold_cash"]
    assert set(np.round(gains, 9)) == {0, CASH}
