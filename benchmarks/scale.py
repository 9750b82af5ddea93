"""Time and peak memory from Parquet to features as the bars grow, and the pace of a backtest.

With a GPU and `--data`, also where the wall time of a default `train` goes. Each measurement has a
new process, so the package is imported only inside the functions that those run.
"""

import argparse
import contextlib
import io
import multiprocessing
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from pkgutil import resolve_name
from tempfile import TemporaryDirectory
from typing import Any, TypeVar
from unittest.mock import patch

T = TypeVar("T")

BACKTEST_BARS = {"cpu": 5_000, "cuda": 100_000}

# The function that does each stage of `train`.
STAGES = {
    "reading": "market.load_universe.load_universe",
    "waiting for the driver": "workflows.train.open_device",
    "features": "market.features.FeatureStream.push",
    "the plans' outcomes": "agent.device_market.plan_outcomes",
    "buffers": "jobs.pool.Worker",
    "fitting the forecasts": "jobs.preparation.cross_fit",
    "training": "jobs.worker.Worker._train",
    "validation": "agent.evaluator.Evaluator.in_lanes",
    "baselines": "jobs.runner.baseline_pnl",
    "tests": "agent.evaluator.Evaluator.continuous",
    "the folds' files": "results.job.JobResult.write",
    "the report": "workflows.train.write_report",
}


def in_new_process(function: Callable[..., T], *arguments: object) -> T:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def peak_bytes() -> int:
    status = Path("/proc/self/status").read_text().split()
    return 1024 * int(status[status.index("VmHWM:") + 1])


def write_bars(path: Path, count: int) -> None:
    from foxhunt_rt.market.synthetic import planted_market

    planted_market("noise", count, seed=0).bars.to_frame().to_parquet(path, index=False)


def read_and_describe(path: Path) -> tuple[float, float, int]:
    """Seconds to read, seconds for the features, and the process's peak bytes."""
    from foxhunt_rt.market.features import compute_features
    from foxhunt_rt.market.load import load_bars

    start = time.perf_counter()
    bars = load_bars(path)
    read = time.perf_counter()
    compute_features(bars)
    end = time.perf_counter()
    return read - start, end - read, peak_bytes()


def has_gpu() -> bool:
    from foxhunt_rt.ops.devices import open_device

    return open_device("auto").ops.name != "cpu"


def backtest_bars_a_second(device: str) -> float:
    """One continuous path with default settings, from the weights' upload to the last trade."""
    from foxhunt_rt import Config
    from foxhunt_rt.agent.device_market import DeviceMarket
    from foxhunt_rt.agent.evaluator import Evaluator
    from foxhunt_rt.agent.job import Job
    from foxhunt_rt.agent.market import Market
    from foxhunt_rt.agent.weights import initial_weights
    from foxhunt_rt.layout import ParameterTable
    from foxhunt_rt.market.synthetic import planted_market
    from foxhunt_rt.market.universe import Universe
    from foxhunt_rt.ops.devices import open_device

    ops, config, count = open_device(device).ops, Config(reward="per_bar"), BACKTEST_BARS[device]
    host = Market(Universe.of(planted_market("drift", count, seed=0).bars))
    market, window = DeviceMarket(ops, host), host.universe.whole
    job = Job(0, 0, range(count), 0, host.scaler(window))
    table = ParameterTable(len(config.positions))
    weights = initial_weights(table, job, config)
    evaluator = Evaluator(ops, market, config)
    evaluator.continuous(weights, job.scaler, host.universe.window(range(100)))
    start = time.perf_counter()
    evaluator.continuous(weights, job.scaler, window, advance=lambda bars: None)
    return len(window) / (time.perf_counter() - start)


def stages_of_train(arguments: list[str]) -> dict[str, list[float]]:
    """The seconds at which each began and ended, every time. Stages and folds overlap."""
    start = time.perf_counter()
    from foxhunt_rt.cli.main import main
    from foxhunt_rt.ops.devices import wake_device

    wake_device("cuda", for_a_crowd=False)  # as the command does, before its other imports
    resolve_name("foxhunt_rt.cli.train")
    times = defaultdict(list, imports=[0.0, time.perf_counter() - start])

    def timed(stage: str, function: Callable[..., T]) -> Callable[..., T]:
        def call(*args: Any, **kwargs: Any) -> T:
            began, result = time.perf_counter(), function(*args, **kwargs)
            times[stage] += began - start, time.perf_counter() - start
            return result

        return call

    for stage, name in STAGES.items():
        patch(f"foxhunt_rt.{name}", timed(stage, resolve_name(f"foxhunt_rt.{name}"))).start()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.suppress(SystemExit):
        main(arguments)
    return times | {"the whole command": [0.0, time.perf_counter() - start]}


def show_growth(counts: list[int]) -> None:
    print(f"{'bars':>12}{'read s':>9}{'features s':>12}{'peak GB':>9}{'us/bar':>8}{'B/bar':>8}")
    for count in counts:
        with TemporaryDirectory() as folder:
            path = Path(folder, "bars.parquet")
            in_new_process(write_bars, path, count)
            read, features, peak = in_new_process(read_and_describe, path)
        each = f"{1e6 * (read + features) / count:8.2f}{peak / count:8.0f}"
        print(f"{count:12,}{read:9.2f}{features:12.2f}{peak / 1e9:9.2f}{each}")


def show_train(data: list[str]) -> None:
    with TemporaryDirectory() as folder:
        command = ["train", *data, "--device", "cuda", "--out"]
        plain = [sys.executable, "-P", "-m", "foxhunt_rt", *command, f"{folder}/plain"]
        start = time.perf_counter()
        subprocess.run(plain, check=True, stdout=subprocess.DEVNULL)
        print(f"A default train: {time.perf_counter() - start:.2f} s. In a second run:")
        for stage, seconds in in_new_process(stages_of_train, [*command, folder]).items():
            print(f"  {stage:<28}{min(seconds):5.2f} to {max(seconds):5.2f} s")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bars", type=int, nargs="*", default=[10**6, 3 * 10**6, 10**7])
    parser.add_argument("--data", nargs="+", help="files or folders of bars, for `train`")
    options = parser.parse_args()
    gpu = in_new_process(has_gpu)
    if options.data and not gpu:
        parser.error("--data needs a GPU")

    if options.bars:
        show_growth(options.bars)
    for device in ("cpu", "cuda") if gpu else ("cpu",):
        pace = in_new_process(backtest_bars_a_second, device)
        print(f"A continuous backtest on {device}: {pace:,.0f} bars a second")
    if options.data:
        show_train(options.data)


if __name__ == "__main__":
    main()
