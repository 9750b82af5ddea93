"""How a whole `train` grows with the instruments, each a file of 5,000 daily bars."""

import argparse
import os
import subprocess
import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

BARS = 5000


def write_instruments(folder: Path, count: int) -> None:
    days = pd.bdate_range("2000", periods=BARS, name="date")
    for number in range(count):
        rng = np.random.default_rng(number)
        close = 100 * np.exp(rng.normal(0, 0.01, BARS).cumsum())
        opens, (up, down) = np.append(100, close[:-1]), 1 + 0.005 * rng.random((2, BARS))
        high, low = np.maximum(opens, close) * up, np.minimum(opens, close) / down
        columns = {"open": opens, "high": high, "low": low, "close": close}
        bars = pd.DataFrame(columns | {"volume": rng.integers(1, 10_000, BARS)}, days)
        bars.to_csv(folder / f"S{number}.csv", float_format="%.4f")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="Other options go to train.")
    parser.add_argument("--instruments", type=int, nargs="+", default=[50, 150, 500])
    options, others = parser.parse_known_args()
    for count in options.instruments:
        with TemporaryDirectory() as data, TemporaryDirectory() as out:
            write_instruments(Path(data), count)
            command = ["train", data, "--symbols=all", "--out", out, *others]
            start = time.perf_counter()
            run = subprocess.Popen(
                [sys.executable, "-P", "-m", "foxhunt_rt", *command],
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
            )
            _, status, usage = os.wait4(run.pid, 0)
            assert status == 0, f"train failed on {count} instruments"
        seconds, gigabytes = time.perf_counter() - start, usage.ru_maxrss * 1024 / 1e9
        print(f"{count:6,} instruments{seconds:8.1f} s{gigabytes:8.2f} GB")


if __name__ == "__main__":
    main()
