"""The commands, as Python functions."""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, nullcontext
from functools import partial
from inspect import signature
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from zoneinfo import ZoneInfo

import pandas as pd

from foxhunt_rt.agent.agent import Agent, unwrap
from foxhunt_rt.config import Config, stated
from foxhunt_rt.errors import InputError
from foxhunt_rt.files import user_path
from foxhunt_rt.jobs.divergence import DivergenceError
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.market.load_targets import TargetSource, load_targets
from foxhunt_rt.market.load_universe import (
    FundingSources,
    Instruments,
    Lag,
    Names,
    SignalSources,
    load_universe,
)
from foxhunt_rt.market.readers.columns.choice import ColumnsOption
from foxhunt_rt.market.times import Time
from foxhunt_rt.notebook import Result, RunResult, StudyResult
from foxhunt_rt.results.final import read_final
from foxhunt_rt.workflows.backtest import run_backtest
from foxhunt_rt.workflows.features import feature_table
from foxhunt_rt.workflows.reader import Reader
from foxhunt_rt.workflows.simulate import run_simulation
from foxhunt_rt.workflows.study.plan import DEFAULT_SEEDS, Arms, Plan
from foxhunt_rt.workflows.study.running import run_study
from foxhunt_rt.workflows.train import run_training
from foxhunt_rt.workflows.tune.plan import DEFAULT_TRIALS, Search
from foxhunt_rt.workflows.tune.running import run_search
from foxhunt_rt.workflows.tune.space import Vary


def train(
    data: Instruments,
    out: str | os.PathLike[str] | None = None,
    *,
    resume: bool = False,
    final: bool = False,
    config: Config | None = None,
    device: str = "auto",
    symbols: Names | None = None,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    bar: str | None = None,
    date_format: str | None = None,
    columns: ColumnsOption | None = None,
    signals: SignalSources | None = None,
    signal_lag: Lag | None = None,
    signal_columns: Names | None = None,
    funding: FundingSources | None = None,
    **settings: Any,
) -> RunResult:
    """Train, validate and test walk-forward. Returns the dict that `out/summary.json` holds.

    That dict also has `.bars`, `.trades` and `.equity` as DataFrames, and the folds' `.agents`.

    Args:
        data: The bars. It and the options of reading, `symbols` and on, are as for `features`.
        out: A folder that holds no results yet. Without one, no file is kept.
        resume: Let `out` hold this same run, whose finished folds are then kept.
        final: Also fit `.final_agent` on all the bars, to trade with. It has no test of its own.
        config: The settings. Any given as keywords, such as `folds=1`, go on top.
        device: "auto", "cpu", "cuda" or "cuda:N".
        funding: The funding rates of perpetuals, each stamped when it is paid: a file, a folder, a
            table or a Series, or a dict of those by instrument.

    Raises:
        InputError: The data, a setting, the device or the folder cannot be used.
        FloatingPointError: Training diverged.
        CudaError: The GPU faulted. The run can be resumed, in a new process.
        OSError: A file could not be written. The run can be resumed.
    """
    config = Config(**_stated(config) | settings)
    _check_final(final)
    read = _reader(locals())
    if out is None and resume:
        raise InputError("resume=True needs the `out` of the run to go on with.")
    with _scratch() if out is None else nullcontext(user_path(out, "out")) as folder:
        summary = run_training(read, folder, config, device, Observer(), resume=resume, final=final)
        _warn_of_final(folder, final)
        return RunResult.read(folder, summary, summary["device"])


def backtest(
    agent: Agent | str | os.PathLike[str],
    data: Instruments,
    out: str | os.PathLike[str] | None = None,
    *,
    start: Time | None = None,
    end: Time | None = None,
    config: Config | None = None,
    device: str | None = None,
    symbols: Names | None = None,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    bar: str | None = None,
    date_format: str | None = None,
    columns: ColumnsOption | None = None,
    signals: SignalSources | None = None,
    signal_lag: Lag | None = None,
    signal_columns: Names | None = None,
    funding: FundingSources | None = None,
    **settings: Any,
) -> Result:
    """Trade a trained agent from flat. Returns the dict that `out/summary.json` holds.

    That dict also has `.bars`, `.trades` and `.equity` as DataFrames.

    Args:
        agent: An `Agent`, or the path of an `agent.safetensors`.
        data: The bars. It and the options of reading, `symbols` and on, are as for `features`.
        out: A folder that holds no results yet. Without one, nothing is written.
        start: The first bar, in UTC unless it states a zone. Earlier bars warm up the features.
        end: The last bar. A bare date includes its whole day.
        config: What it was given explicitly replaces the agent's own settings, and keywords go on
            top. Only costs, the market's rules, sizing, brackets and `eval_aux` may change.
        device: By default an `Agent`'s own, and "auto" for a path.
        funding: As for `train`.

    Raises:
        InputError: The agent, the data, a setting, the device or the folder cannot be used.
    """
    checkpoint, own_device = unwrap(agent)
    device = own_device if device is None else device
    folder = None if out is None else user_path(out, "out")
    read = _reader(locals())
    settings = _stated(config) | settings
    span = start, end
    return Result.of(*run_backtest(checkpoint, read, folder, span, settings, device, Observer()))


def simulate(
    targets: TargetSource,
    data: Instruments,
    out: str | os.PathLike[str] | None = None,
    *,
    config: Config | None = None,
    symbols: Names | None = None,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    bar: str | None = None,
    date_format: str | None = None,
    columns: ColumnsOption | None = None,
    signals: SignalSources | None = None,
    signal_lag: Lag | None = None,
    signal_columns: Names | None = None,
    funding: FundingSources | None = None,
    **settings: Any,
) -> Result:
    """Trade your own strategy as a backtest would. Returns the dict that `out/summary.json` holds.

    That dict also has `.bars`, `.trades` and `.equity` as DataFrames.

    Args:
        targets: A Series by time, a DataFrame with a column an instrument, or a table or file of
            `time`, `target` and perhaps `symbol`. A time is the start of the bar at whose close
            the target is decided. It fills at the next open, and holds until the next target. NaN
            is no new target. The setting `sizing` says how much a target of 1 is.
        data: The bars. It and the options of reading, `symbols` and on, are as for `features`.
        out: A folder that holds no results yet. Without one, nothing is written.
        config: The settings. Keywords go on top. Brackets are off unless asked for.
        funding: As for `train`.

    Raises:
        InputError: The targets, the data, a setting or the folder cannot be used.
    """
    folder = None if out is None else user_path(out, "out")
    read_targets = partial(load_targets, targets, symbol, timezone, stamped, date_format)
    read = _reader(locals())
    settings = _stated(config) | settings
    return Result.of(*run_simulation(read_targets, read, folder, settings, Observer()))


def study(
    data: Instruments,
    out: str | os.PathLike[str],
    *,
    arms: Arms | None = None,
    seeds: int = DEFAULT_SEEDS,
    scheduler: str | None = None,
    resume: bool = False,
    config: Config | None = None,
    device: str = "auto",
    symbols: Names | None = None,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    bar: str | None = None,
    date_format: str | None = None,
    columns: ColumnsOption | None = None,
    signals: SignalSources | None = None,
    signal_lag: Lag | None = None,
    signal_columns: Names | None = None,
    funding: FundingSources | None = None,
    **settings: Any,
) -> StudyResult:
    """Compare arms over many seeds. Returns the dict that `out/study.json` holds.

    That dict also has `.bars`, `.trades` and `.equity` as DataFrames, by `arm` and `seed`. A job
    that fails is listed under "failures", and raises nothing.

    Args:
        data: The bars. It and the options of reading, `symbols` and on, are as for `features`.
        out: A folder that holds no results yet.
        arms: Each arm's name and settings. The first is the reference. Default: the bridge off
            and on.
        seeds: How many times each arm is trained. A verdict needs five.
        scheduler: The address of a Dask scheduler, whose workers then run the jobs on `device`.
        resume: Let `out` hold this same study. Finished jobs are kept, and failed ones tried again.
        config: The settings of all arms. Keywords go on top, and an arm's own on top of those.
        device: "auto", "cpu", "cuda" or "cuda:N".
        funding: As for `train`.

    Raises:
        InputError: The data, a setting, the device or the folder cannot be used.
        RuntimeError: The GPU faulted. The study can be resumed, in a new process.
        OSError: A file could not be written. The study can be resumed.
    """
    plan = Plan.of(Config(**_stated(config) | settings), arms, seeds)
    read = _reader(locals())
    folder = user_path(out, "out")
    summary = run_study(read, folder, plan, device, scheduler, Observer(), resume=resume)
    return StudyResult.of(folder, summary)


def tune(
    data: Instruments,
    out: str | os.PathLike[str],
    *,
    trials: int = DEFAULT_TRIALS,
    vary: Vary | None = None,
    scheduler: str | None = None,
    resume: bool = False,
    final: bool = False,
    config: Config | None = None,
    device: str = "auto",
    symbols: Names | None = None,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    bar: str | None = None,
    date_format: str | None = None,
    columns: ColumnsOption | None = None,
    signals: SignalSources | None = None,
    signal_lag: Lag | None = None,
    signal_columns: Names | None = None,
    funding: FundingSources | None = None,
    **settings: Any,
) -> RunResult:
    """Search for settings, each fold on its own past. Returns the dict that `out/tune.json` holds.

    That dict also has the winners' `.bars`, `.trades` and `.equity` as DataFrames, and `.agents`.

    Args:
        data: The bars. It and the options of reading, `symbols` and on, are as for `features`.
        out: A folder that holds no results yet.
        trials: How many settings each fold tries.
        vary: By setting, a range as a tuple or choices as a list, such as
            `{"learning_rate": (0.0001, 0.003), "gamma": [0.9, 0.97]}`. Default: the rates of
            learning and exploring.
        scheduler: The address of a Dask scheduler, whose workers then run the jobs on `device`.
        resume: Let `out` hold this same search, whose finished trials are then kept.
        final: Also choose once more, on the last bars, and fit `.final_agent` on all of them. It
            has no test of its own.
        config: The settings that are not varied. Keywords go on top.
        device: "auto", "cpu", "cuda" or "cuda:N".
        funding: As for `train`.

    Raises:
        InputError: The data, a setting, the device or the folder cannot be used.
        FloatingPointError: Every trial of a fold diverged.
        RuntimeError: Jobs failed. The search can be resumed.
        OSError: A file could not be written. The search can be resumed.
    """
    search = Search.of(Config(**_stated(config) | settings), vary, trials)
    _check_final(final)
    read = _reader(locals())
    folder = user_path(out, "out")
    summary = run_search(
        read, folder, search, device, scheduler, Observer(), resume=resume, final=final
    )
    _warn_of_final(folder, final)
    return RunResult.read(folder, summary, "auto" if scheduler else summary["device"])


def features(
    data: Instruments,
    *,
    symbols: Names | None = None,
    symbol: str | int | None = None,
    timezone: str | ZoneInfo | None = None,
    stamped: str = "start",
    bar: str | None = None,
    date_format: str | None = None,
    columns: ColumnsOption | None = None,
    signals: SignalSources | None = None,
    signal_lag: Lag | None = None,
    signal_columns: Names | None = None,
) -> pd.DataFrame:
    """Every feature and signal, unscaled, by time or, for several instruments, by symbol and time.

    A row carries its bar's *start*, but is known only at that bar's close. So a signal that you
    work out from these rows needs a `signal_lag` of one bar.

    Args:
        data: What `load_bars` takes, or a dict of that by instrument. The options from `symbol`
            to `columns` are those of `load_bars`.
        symbols: The instruments to take: "all", "ES,NQ" or a list.
        signals: Your own inputs: paths or DataFrames, with a time, numbers and perhaps a symbol.
            A row's time is when it became known, and a bare date is the end of that day.
        signal_lag: How much later than that they may be used, such as "1d".
        signal_columns: Signals in the bars' own table, each known at its bar's close.

    Raises:
        InputError: The data cannot be used.
    """
    return feature_table(_reader(locals())(), Observer())


@contextmanager
def _scratch() -> Iterator[Path]:
    with TemporaryDirectory() as folder:
        try:
            yield Path(folder)
        except DivergenceError as problem:
            problem.args = (f"{problem.cause} Without `out`, no agent is kept.",)
            raise


def _check_final(final: bool) -> None:
    if not isinstance(final, bool):
        raise InputError(f"final must be True or False, not {final!r}.")


def _warn_of_final(folder: Path, final: bool) -> None:
    for warning in read_final(folder)["warnings"] if final else ():
        Observer().warned(warning)


def _stated(config: Config | None) -> dict[str, Any]:
    if not isinstance(config, Config | None):
        raise InputError(f"config must be a Config, such as Config(folds=1), not {config!r}.")
    return {} if config is None else stated(config)


def _reader(arguments: Mapping[str, Any]) -> Reader:
    """From a function's own, of which `data` and the options of reading are `load_universe`'s."""
    options = signature(load_universe).parameters.keys() & arguments.keys()
    return partial(load_universe, **{name: arguments[name] for name in options})
