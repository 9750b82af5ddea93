"""How this folder was made, once: a state of format 6 whose journal has two agents.

They are the stored agents of formats 4 and 5, with tests made up for them.
"""

import json
import shutil
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

HERE = Path(__file__).parent
sys.path.insert(0, str(HERE.parents[1]))

from foxhunt_rt import PaperTrader, load_bars  # noqa: E402
from foxhunt_rt.agent.tested import Tested  # noqa: E402
from foxhunt_rt.market.times import iso  # noqa: E402
from workflows.paper.desk import altered, messages  # noqa: E402

AGENT = "run/fold-0/agent.safetensors"

assert not (HERE / "paper").exists(), "what users hold is never made again"
bars, tested = (
    load_bars(HERE.parent / "5/bars.parquet"),
    Tested(200, 1e-5, 4e-4, 5e-4, 5, 100, 40, 1),
)
old = altered(HERE.parent / "4" / AGENT, tested=tested)
seen = iso(bars.time[288]), iso(bars.time[875])
new = altered(HERE.parent / "5" / AGENT, tested=tested, seen=seen, is_final=True)
for agent, stop in ((old, 850), (old, 870), (new, 880)):
    PaperTrader(agent, HERE / "paper", bars[:stop], catch_up=True, retrained=True).close()
feed = iter(messages(bars[880:]))
with PaperTrader(new, HERE / "paper") as trader:
    for count, bar in enumerate(feed):
        if trader.step(bar)["position"] and count >= 25:
            break
with TemporaryDirectory() as spare:
    copy = shutil.copytree(HERE / "paper", spare, dirs_exist_ok=True)
    with PaperTrader(new, copy) as trader:
        later = [{"bar": each, "answer": trader.step(each)} for each in [bar, *feed][:20]]
(HERE / "later.jsonl").write_text("".join(json.dumps(line) + "\n" for line in later))
