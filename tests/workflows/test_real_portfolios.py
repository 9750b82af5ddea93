"""Real universes, against figures that were worked out separately."""

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt.market.load_universe import load_universe
from support.runs import TINY


def test_momentum_and_all_long_on_fifty_futures(market_data):
    futures = load_universe(market_data / "futures_1d", symbols="all").instruments
    closes = {name: bars.to_frame().set_index("time")["close"] for name, bars in futures.items()}
    trend = pd.DataFrame({name: np.sign(close.diff(252)) for name, close in closes.items()})
    settings = {"cost_bps": 2, "test_start": "1995-01-01"}

    result = foxhunt_rt.simulate(trend, futures, **settings)
    assert result["sharpe"] == pytest.approx(0.84, abs=0.04)
    assert result["buy_and_hold"]["sharpe"] == pytest.approx(0.55, abs=0.04)
    equity = foxhunt_rt.simulate(trend, futures, volatility_target=0.1, **settings).equity["equity"]
    assert equity.pct_change().std() * np.sqrt(252) == pytest.approx(0.1, rel=0.05)


def test_the_vix_of_a_day_is_seen_at_that_days_close_or_with_a_lag_at_the_next(market_data):
    vix = market_data / "signals" / "vix-daily.csv.gz"
    seen = [
        foxhunt_rt.features(
            market_data / "stocks_1d", symbols="PEP,ARM", signals=vix, signal_lag=lag
        )
        .loc["PEP", "CLOSE"]["2020-03-16":"2020-03-17"]
        .tolist()
        for lag in (None, "1d")
    ]
    assert seen == [[82.69, 75.91], [57.83, 82.69]]


def test_two_futures_roots_each_earn_nothing_from_their_rolls(market_data):
    options = {"symbols": "ES,NQ", "sizing": "units", "cost_bps": 0}
    targets = pd.DataFrame({"ES": 1.0, "NQ": 1.0}, pd.to_datetime(["2024-11-01"], utc=True))
    bars = foxhunt_rt.simulate(
        targets, market_data / "es_nq_1m", test_end="2025-01-02", **options
    ).bars
    december = bars[bars["time"].dt.month == 12].groupby("symbol", observed=True)["pnl"]
    assert december.apply(lambda pnl: pnl.iloc[1:].sum()).to_dict() == {"ES": -188.0, "NQ": -68.0}


def test_perpetuals_that_list_late_and_end_apart_train_together(market_data):
    dates = {"test_start": "2026-03-01", "train_span": "2mo", "epochs": 1}
    result = foxhunt_rt.train(market_data / "perps_4h", symbols="all", device="cpu", **TINY | dates)
    lasts = result.bars.groupby("symbol", observed=True)["time"].max()
    assert list(lasts.index[lasts == lasts.max()]) == ["ARBUSDT", "POLUSDT", "SOLUSDT"]
