"""Results may change only with `METHOD`, or a resume would mix old ones with new.

Once it has been raised, `python tests/results/test_method.py` records the new method's figures.
"""

import json
import sys
import tempfile
from pathlib import Path

import pandas as pd
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

import foxhunt_rt
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.results.method import METHOD
from support.portfolios import TEST_START, daily, universe
from support.runs import FORECASTING, TINY, market

RECORDS = Path(__file__).with_name("methods.json")
# Processors round differently, and each update widens the gap, so the cases make few. Between five
# kinds of matrix product, losses differed by 0.07%, and a few close decisions moved a result by 3%.
LEEWAY = {"loss": 0.005, "agent": 0.1}
ROUNDING = 1e-4  # of all that no network has a part in
COSTLY = {"slippage_ticks": 0.5, "tick_size": 0.01, "borrow_rate": 0.1, "brackets": True}


def of_fold(fold):
    test, last = fold["test"], fold["epochs"][-1]
    rivals = ("buy_and_hold", "momentum", "ridge", "banded")
    return {
        "best_epoch": fold["best_epoch"],
        "selected": len(fold["selected_features"] or ()),
        "skill": fold["forecast"] and fold["forecast"]["skill"]["correlation"],
        **{f"loss of {name}": loss for name, loss in last["losses"].items()},
        "agent validation": last["validation"]["mean_reward"],
        "training bars": fold["train"]["bars"],
        "test bars": test["bars"],
        **{f"agent {key}": test[key] for key in ("trades", "exposure")},
        **{key: test[key] and test[key]["total_return"] for key in rivals},
    }


def realised(out):
    bars, guards = (
        planted_market("drift", 4000, 0, ic=0.4).bars,
        {"select_features": True, "hurdle": 0.1},
    )
    return of_fold(foxhunt_rt.train(bars, device="cpu", **TINY | guards | COSTLY)["folds"][0])


def forecast_portfolio(out):
    trending = {
        name: daily(bars["close"].pct_change().fillna(0).ewm(span=5).mean().values, bars.index)
        for name, bars in universe().items()
    }
    settings = FORECASTING | {
        "test_start": TEST_START,
        "volatility_target": 0.1,
        "updates_per_cycle": 2,
    }
    return of_fold(foxhunt_rt.train(trending, device="cpu", **settings)["folds"][0])


def search(out):
    options = TINY | {"epochs": 1, "trials": 2, "vary": {"gamma": [0.5, 0.9], "horizon": [10, 14]}}
    fold = foxhunt_rt.tune(market(), out, device="cpu", **options)["folds"][0]
    return pd.DataFrame(fold["trials"])["sharpe"].rename("agent of trial {}".format).to_dict()


CASES = [realised, forecast_portfolio, search]


@pytest.mark.parametrize("case", CASES)
def test_results_are_those_on_record_for_this_method(case, tmp_path):
    recorded = json.loads(RECORDS.read_text())[str(METHOD)][case.__name__]
    expected = {
        key: value and pytest.approx(value, rel=LEEWAY.get(key.split()[0], ROUNDING))
        for key, value in recorded.items()
    }
    assert case(tmp_path) == expected, __doc__


if __name__ == "__main__":
    records = json.loads(RECORDS.read_text())
    if str(METHOD) in records:
        sys.exit(f"Method {METHOD} is on record. Raise METHOD in foxhunt_rt/results/method.py.")
    with tempfile.TemporaryDirectory() as folder:
        records[METHOD] = {case.__name__: case(Path(folder, case.__name__)) for case in CASES}
    RECORDS.write_text(json.dumps(records, indent=2) + "\n")
