from dataclasses import replace
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest

import foxhunt_rt
from foxhunt_rt.market.bars import PRICES
from support.runs import TINY, market

BASELINES = ["flat", "buy_and_hold", "momentum", "ridge"]


def check(folder, test):
    """Each curve gives the figures that the summary has for it."""
    curves = pd.read_parquet(folder / "equity.parquet")
    assert list(curves) == ["time", "equity", *BASELINES]
    assert [time.isoformat() for time in curves["time"].iloc[[0, -1]]] == [
        test["start"],
        test["end"],
    ]
    assert len(curves) == test["bars"]
    for name, figures in {"equity": test, **{name: test[name] for name in BASELINES}}.items():
        curve = curves[name]
        assert curve[0] == figures["capital"] == test["capital"]
        assert curve.iloc[-1] - curve[0] == pytest.approx(figures["cash_pnl"])
        assert curve.iloc[-1] / curve[0] - 1 == pytest.approx(figures["total_return"])
        assert (1 - curve / curve.cummax()).max() == pytest.approx(figures["equity_drawdown"])
    return curves


def test_the_folds_tests_form_one_curve_from_the_first_close(run):
    curves = check(run.folder, run.summary["test"])
    pnl = pd.concat(pd.read_parquet(run.folder / f"fold-{k}/bars.parquet")["pnl"] for k in (0, 1))
    np.testing.assert_allclose(curves["equity"], run.bars.close[700] + pnl.cumsum())
    assert [fold["test"]["capital"] for fold in run.summary["folds"]] == list(
        run.bars.close[[700, 850]]
    )
    assert curves["ridge"].nunique() > 1


def test_buy_and_hold_holds_through_rolls_at_a_folds_border(tmp_path):
    bars, gaps = market(), np.zeros(1000)
    gaps[[701, 849, 850, 851, 999]] = 0.5, -0.25, 1, 2, 0.125
    prices = {name: getattr(bars, name) + gaps.cumsum() for name in PRICES}
    rolled = replace(bars, adjustment=gaps, **prices)
    settings = TINY | {"folds": 2, "epochs": 1, "capital": 9000, "point_value": 50, "cost_bps": 0}
    test = foxhunt_rt.train(rolled, tmp_path, device="cpu", **settings)["test"]
    held = check(tmp_path, test)["buy_and_hold"]
    np.testing.assert_allclose(held[1:], 9000 + 50 * (bars.close[701:] - bars.open[701]))


def test_a_backtest_may_take_another_capital_which_changes_no_trade(run, tmp_path):
    fold = run.summary["folds"][0]["test"]
    window = {"start": fold["start"], "end": fold["end"], "device": run.device}
    test = foxhunt_rt.backtest(run.agent, run.bars, tmp_path, capital="1_000", **window)
    check(tmp_path, test)
    assert (test["capital"], test["cash_pnl"]) == (1000, fold["cash_pnl"])
    unsaved = foxhunt_rt.backtest(run.agent, run.bars, capital=1000, **window)
    assert test == {**unsaved, "sha256": ANY, "summary_sha256": ANY}


def test_with_too_few_earlier_bars_ridge_has_no_figures_and_no_curve(run, tmp_path):
    test = foxhunt_rt.backtest(run.agent, run.bars[:50], tmp_path, device=run.device)
    assert test["ridge"] is None
    assert pd.read_parquet(tmp_path / "equity.parquet")["ridge"].isna().all()
