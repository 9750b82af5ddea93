"""Results may change only with `METHOD`, or a resume would mix old ones with new.

Once it has been raised, `python tests/results/test_method.py` records the new method's figures.
"""

import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path
from unittest.mock import patch

import pandas as pd
import pytest

sys.path.insert(0, str(Path(__file__).parents[1]))

import foxhunt_rt
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.ops import devices
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.results.method import METHOD
from support.portfolios import TEST_START, daily, universe
from support.runs import FORECASTING, TINY, market

RECORDS = Path(__file__).with_name("methods.json")
COSTLY = {"slippage_ticks": 0.5, "tick_size": 0.01, "borrow_rate": 0.1, "brackets": True}


def figures_of(case, out):
    """In float64. In float32, another processor's rounding can flip a ReLU, and then decisions."""
    save = Checkpoint.save

    def save_narrowed(agent, path):
        save(replace(agent, weights=agent.weights.astype("float32")), path)

    with (
        patch.object(devices, "CpuOps", lambda: ReferenceOps("float64")),
        patch.object(Checkpoint, "save", save_narrowed),
    ):
        return case(out)


def before_learning(fold):
    test, rivals = fold["test"], ("buy_and_hold", "momentum", "ridge", "banded")
    return {
        "training bars": fold["train"]["bars"],
        "test bars": test["bars"],
        **{key: test[key]["total_return"] for key in rivals if test[key]},
        **{f"first {name} loss": loss for name, loss in fold["epochs"][0]["losses"].items()},
    }


def realised(out):
    bars = planted_market("drift", 4000, 0, ic=0.4).bars
    settings = TINY | COSTLY | {"select_features": True, "hurdle": 0.1, "average_rate": 0.7}
    run = foxhunt_rt.train(bars, device="cpu", **settings)
    (fold,) = run["folds"]
    return before_learning(fold) | {
        "selected": len(fold["selected_features"]),
        **{f"last {name} loss": loss for name, loss in fold["epochs"][-1]["losses"].items()},
        "best_epoch": fold["best_epoch"],
        "validation": fold["epochs"][-1]["validation"]["mean_reward"],
        "q": float(run.bars.filter(like="q_").to_numpy(float).mean()),
        **{key: fold["test"][key] for key in ("trades", "total_return")},
    }


def forecast_portfolio(out):
    """The forecast is fitted in float32, so its agent is followed only to its first losses."""
    trending = {
        name: daily(bars["close"].pct_change().fillna(0).ewm(span=5).mean().values, bars.index)
        for name, bars in universe().items()
    }
    settings = FORECASTING | {"test_start": TEST_START, "volatility_target": 0.1}
    once = {"epochs": 1, "updates_per_cycle": 1}
    (fold,) = foxhunt_rt.train(trending, device="cpu", **settings | once)["folds"]
    return before_learning(fold) | {"skill": fold["forecast"]["skill"]["correlation"]}


def search(out):
    options = TINY | {"epochs": 1, "trials": 2, "vary": {"gamma": [0.5, 0.9], "horizon": [10, 14]}}
    fold = foxhunt_rt.tune(market(), out, device="cpu", **options)["folds"][0]
    return pd.DataFrame(fold["trials"])["sharpe"].rename("sharpe of trial {}".format).to_dict()


CASES = [realised, forecast_portfolio, search]


@pytest.mark.parametrize("case", CASES)
def test_results_are_those_on_record_for_this_method(case, tmp_path):
    recorded = json.loads(RECORDS.read_text())[str(METHOD)][case.__name__]
    assert figures_of(case, tmp_path) == pytest.approx(recorded, rel=1e-4), __doc__


if __name__ == "__main__":
    records = json.loads(RECORDS.read_text())
    if str(METHOD) in records:
        sys.exit(f"Method {METHOD} is on record. Raise METHOD in foxhunt_rt/results/method.py.")
    with tempfile.TemporaryDirectory() as folder:
        records[METHOD] = {c.__name__: figures_of(c, Path(folder, c.__name__)) for c in CASES}
    RECORDS.write_text(json.dumps(records, indent=2) + "\n")
