"""Store a small run, backtest, study and paper state in a new folder here, for a new format.

    python tests/formats/store.py 2

A stored folder is never made again: it stands for what users hold.
"""

import json
import os
import sys
from pathlib import Path

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parent))

import foxhunt_rt  # noqa: E402
from support.runs import TINY, market  # noqa: E402
from workflows.paper.desk import FIRST, messages  # noqa: E402

folder = HERE / sys.argv[1]
folder.mkdir()
os.chdir(folder)  # so that the files name no path of this machine

bars = market()
bars.to_frame().to_parquet("bars.parquet", index=False)
foxhunt_rt.train("bars.parquet", "run", device="cpu", **TINY)
foxhunt_rt.backtest(
    "run/fold-0/agent.safetensors", "bars.parquet", "backtest", start="2020-01-04", device="cpu"
)
foxhunt_rt.study("bars.parquet", "study", seeds=5, device="cpu", **TINY | {"epochs": 1})
for report in Path().glob("*/report.html"):
    report.unlink()

agent, feed = "run/fold-0/agent.safetensors", iter(messages(bars[FIRST:]))
with foxhunt_rt.PaperTrader(agent, "paper", bars[:FIRST]) as trader:
    for count, bar in enumerate(feed):
        if trader.step(bar)["position"] and count >= 50:  # it is stored with a trade open
            break
    stored = Path("paper/state.safetensors").read_bytes()
    later = [{"bar": each, "answer": trader.step(each)} for each in (bar, *feed)][:20]
Path("paper/state.safetensors").write_bytes(stored)
Path("later.jsonl").write_text("".join(json.dumps(line) + "\n" for line in later))
