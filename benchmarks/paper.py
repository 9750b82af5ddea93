"""Time paper trading from a bar's line to its answer, and watch the process's memory meanwhile.

The real command runs behind pipes, so each time includes the JSON, the save and its waits for the
disk. Set TMPDIR to choose that disk.
"""

import argparse
import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

import foxhunt_rt
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.synthetic import planted_market

HISTORY = 20_000
STRETCHES = 10

# Every agent has the same network, so a barely trained one takes as long as any with a forecast.
BRIEF = {"folds": 1, "epochs": 1, "cycles_per_epoch": 1, "updates_per_cycle": 2, "envs": 8}


def start(folder: Path, history: Bars) -> subprocess.Popen[str]:
    foxhunt_rt.train(history[-8000:], folder / "run", device="cpu", **BRIEF)
    history.to_frame().to_parquet(folder / "history.parquet")
    command = [sys.executable, "-P", "-m", "foxhunt_rt", "paper", "run/fold-0/agent.safetensors"]
    command += ["--state", "state", "--history", "history.parquet"]
    pipe = subprocess.PIPE
    return subprocess.Popen(command, cwd=folder, stdin=pipe, stdout=pipe, text=True, bufsize=1)


def milliseconds(process: subprocess.Popen[str], bars: Bars) -> Iterator[float]:
    for bar in bars.to_frame().to_dict("records"):
        line = json.dumps(bar, default=str)
        began = time.perf_counter()
        process.stdin.write(line + "\n")
        answer = process.stdout.readline()
        yield 1e3 * (time.perf_counter() - began)
        if "target" not in json.loads(answer):
            sys.exit(answer)


def resident_megabytes(process: subprocess.Popen[str]) -> float:
    status = Path(f"/proc/{process.pid}/status").read_text().split()
    return 1024 * int(status[status.index("VmRSS:") + 1]) / 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bars", type=int, default=100_000)
    stretch = parser.parse_args().bars // STRETCHES
    bars = planted_market("drift", HISTORY + STRETCHES * stretch, seed=0, ic=0.2).bars
    times = []
    with TemporaryDirectory() as folder, start(Path(folder), bars[:HISTORY]) as process:
        print(f"{'bars':>9}{'median ms':>11}{'99% ms':>9}{'resident MB':>13}{'folder kB':>10}")
        for first in range(HISTORY, len(bars), stretch):
            times += milliseconds(process, bars[first : first + stretch])
            median, slow = np.percentile(times[-stretch:], [50, 99])
            memory = resident_megabytes(process)
            size = sum(file.stat().st_size for file in Path(folder, "state").iterdir()) / 1e3
            print(f"{len(times):9,}{median:11.2f}{slow:9.2f}{memory:13.1f}{size:10.0f}", flush=True)
    median, slow = np.percentile(times, [50, 99])
    print(f"{'all':>9}{median:11.2f}{slow:9.2f}")


if __name__ == "__main__":
    main()
