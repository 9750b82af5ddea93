"""Store a small run, backtest, study, search and paper state in a new folder here.

    python tests/formats/store.py 3 [portfolio]
    python tests/formats/store.py 5-final

The second stores only a final agent. Add a portfolio only if the format changes them, since each
agent is 4.6 MB. A stored folder is never made again: it stands for what users hold.
"""

import json
import os
import shutil
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

import numpy as np  # noqa: E402
import pandas as pd  # noqa: E402

import foxhunt_rt  # noqa: E402
from support.portfolios import DAYS, TEST_START, daily, universe, wandering  # noqa: E402
from support.runs import FORECASTING, TINY  # noqa: E402
from workflows.paper.desk import FIRST, messages  # noqa: E402


def store_paper(agent, history, feed, **settings):
    """With a trade open, and the answers that the next bars get."""
    with foxhunt_rt.PaperTrader(agent, "paper", history, **settings) as trader:
        for count, bar in enumerate(feed):
            if trader.step(bar)["position"] and count >= 50:
                break
        stored = Path("paper/state.safetensors").read_bytes()
        later = [{"bar": each, "answer": trader.step(each)} for each in [bar, *feed][:20]]
    Path("paper/state.safetensors").write_bytes(stored)
    Path("later.jsonl").write_text("".join(json.dumps(line) + "\n" for line in later))


def store_final(bars, **settings):
    """With its trading of the last bars, which it has not seen."""
    foxhunt_rt.train(bars[:900], "run", final=True, device="cpu", **settings)
    Path("run/final").rename("final")
    shutil.rmtree("run")
    start = bars.to_frame()["time"][900]
    later = foxhunt_rt.backtest(
        "final/agent.safetensors", "bars.parquet", start=start, device="cpu"
    )
    later.bars.to_parquet("later.parquet")


folder = HERE / sys.argv[1]
folder.mkdir()
os.chdir(folder)  # so that the files name no path of this machine

# Each return partly repeats the last, so the forecast changes side often.
shocks, times = (
    np.random.default_rng(0).normal(0, 0.002, 1000),
    pd.date_range("2020", periods=1000, freq="5min", tz="UTC"),
)
bars = foxhunt_rt.load_bars(daily(pd.Series(shocks).ewm(span=5).mean().to_numpy(), times))
bars.to_frame().to_parquet("bars.parquet", index=False)
rules = {"session": "00:30-23:30 UTC", "flat_at_close": True, "daily_loss_limit": 0.05}
rules |= {"tick_size": 0.01, "slippage_ticks": 0.5, "borrow_rate": 0.1}
if folder.name.endswith("final"):
    store_final(bars, **FORECASTING | rules)
    sys.exit()
foxhunt_rt.train("bars.parquet", "run", device="cpu", **FORECASTING | rules)
foxhunt_rt.backtest(
    "run/fold-0/agent.safetensors", "bars.parquet", "backtest", start="2020-01-04", device="cpu"
)
foxhunt_rt.study("bars.parquet", "study", seeds=5, device="cpu", **TINY | {"epochs": 1})
foxhunt_rt.tune("bars.parquet", "search", trials=3, device="cpu", **TINY | {"epochs": 1})
Path("search/fold-0/agent.safetensors").unlink()  # which is stored as a run's is
agent = "run/fold-0/agent.safetensors"
store_paper(agent, bars[:FIRST], iter(messages(bars[FIRST:])))

if "portfolio" in sys.argv:
    Path("portfolio").mkdir()
    os.chdir("portfolio")
    rows = pd.concat(universe(), names=["symbol"]).reset_index().sort_values(["time", "symbol"])
    rows.to_parquet("bars.parquet", index=False)
    wandering(9)["close"].rename("level").to_csv("signals.csv")
    data = {"symbols": "all", "signals": "signals.csv"}
    settings = {
        "test_start": TEST_START,
        "volatility_target": 0.1,
        "instruments.HALTS.point_value": 5,
    }
    foxhunt_rt.train("bars.parquet", "run", signal_lag="1d", device="cpu", **data | TINY | settings)
    is_past = rows["time"] < DAYS[790]
    feed = (bar | {"time": bar["time"].isoformat()} for bar in rows[~is_past].to_dict("records"))
    store_paper(agent, rows[is_past], feed, **data)

for report in folder.rglob("report.html"):
    report.unlink()
