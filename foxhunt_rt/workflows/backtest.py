"""One continuous backtest of a trained agent, and its files."""

from collections.abc import Mapping
from contextlib import nullcontext
from dataclasses import replace
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from foxhunt_rt.agent import reuse
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.agent.market import Market, visible
from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.config import Config, fitted
from foxhunt_rt.evaluation.baselines import baseline_pnl
from foxhunt_rt.evaluation.forecasts import Forecasts
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.evaluation.warnings import (
    about_account,
    about_inputs,
    about_plans,
    about_size,
    about_test,
    why_flat,
)
from foxhunt_rt.files import written_together
from foxhunt_rt.jobs.capacity import check_backtest_fits
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.market.times import Time, window_between
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.ops.threads import one_blas_thread
from foxhunt_rt.report import write_report
from foxhunt_rt.results import outputs
from foxhunt_rt.results.checksums import write_vouching
from foxhunt_rt.results.summary import BacktestSummary, provenance
from foxhunt_rt.results.tables import Tables, write_equity
from foxhunt_rt.results.tabulate import tabulate
from foxhunt_rt.workflows.reader import Reader


def run_backtest(
    checkpoint: Checkpoint,
    read: Reader,
    out: Path | None,
    span: tuple[Time | None, Time | None],
    settings: Mapping[str, Any],
    device: str,
    observer: Observer,
) -> tuple[BacktestSummary, Tables]:
    """Trade the bars from the first of `span` to the second, and write to `out` if given."""
    config = reuse.adjusted(checkpoint.config, settings)
    if out is not None:
        outputs.check_folder(out)
    universe = read(clock=bar_clock_of(config), needed=checkpoint.needed)
    universe = visible(universe, config, checkpoint.config)
    steps = window_between(universe.time, *span)
    observer.loaded(universe)
    reuse.check_bar_size(checkpoint, universe.first)
    config = fitted(config, universe.first.bar_seconds, len(universe.instruments))
    with nullcontext() if out is None else outputs.claimed(out):
        summary, tables = _test(checkpoint, universe, steps, config, device, observer)
        if out is not None:
            write_test(out, tables, summary)
    return summary, tables


@one_blas_thread()  # as in a fold's test, whose bits it repeats
def _test(
    checkpoint: Checkpoint,
    universe: Universe,
    steps: range,
    config: Config,
    device: str,
    observer: Observer,
) -> tuple[BacktestSummary, Tables]:
    """The market ends with this call, since the report needs about as much memory again."""
    known = universe.until(steps.stop)
    universe = replace(
        universe, instruments={name: universe.instruments[name] for name in known.names}
    )
    choice, market = open_device(device), Market(known, checkpoint.signals)
    simulation = Simulation(market, steps, config)
    check_backtest_fits(choice.ops, known, config, len(simulation.window))
    observer.began(choice.reason, {"testing": len(simulation.window)})

    backtest = Evaluator(choice.ops, DeviceMarket(choice.ops, market), config).continuous(
        checkpoint.weights,
        checkpoint.scaler,
        simulation.window,
        partial(observer.advanced, "testing"),
        forecast := checkpoint.forecast(market),
    )
    forecasts = Forecasts(backtest, checkpoint, simulation, forecast)
    baselines = partial(baseline_pnl, simulation, forecast.expected if forecast else None)
    targets = backtest.decisions["target"]
    tables = tabulate(targets, simulation, baselines, forecasts)
    figures = tables.figures(market)
    start, end = map(datetime.fromisoformat, (figures["start"], figures["end"]))
    earlier = known.time[: steps.start]
    warnings = [
        *about_inputs(universe, config),
        *about_size(config),
        *reuse.about_order_flow(checkpoint, universe.first),
        *reuse.about_funding(checkpoint, universe.has_funding),
        *reuse.about_span(checkpoint, start, end, "Give a --start after"),
        *reuse.about_warm_up(checkpoint, earlier, "Give the training data too, and a --start"),
        *about_test("The backtest", figures),
        *about_plans(tables.trades, config),
        *about_account(figures, config),
    ]
    if not figures["trades"]:
        warnings.append(why_flat(config))
    for warning in warnings:
        observer.warned(warning)

    summary: BacktestSummary = {
        **provenance(choice.ops.name, config, universe, warnings),
        **figures,
        "out_of_sample": reuse.is_out_of_sample(checkpoint, start),
        "leans_on": forecasts.leans_on(),
    }
    return summary, tables


def write_test(out: Path, tables: Tables, summary: Mapping[str, Any]) -> None:
    """There is no --resume, so a part of the files would only bar the next attempt."""
    with written_together(out / outputs.SUMMARY) as draft:
        tables.write(draft)
        write_equity(draft, tables.accounts)
        tabled = (draft / name for name in (*outputs.TABLES, outputs.EQUITY))
        write_vouching(draft / outputs.SUMMARY, summary, tabled)
        write_report(draft)
