"""One continuous backtest of a trained agent, and its files."""

from collections.abc import Callable, Mapping
from contextlib import nullcontext, suppress
from datetime import datetime
from functools import partial
from pathlib import Path
from typing import Any

from foxhunt_rt.agent import reuse
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.evaluator import Evaluator
from foxhunt_rt.agent.market import DeviceMarket, visible
from foxhunt_rt.config import Config
from foxhunt_rt.errors import WriteError
from foxhunt_rt.evaluation.baselines import baseline_pnl
from foxhunt_rt.evaluation.forecasts import Forecasts
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.evaluation.warnings import (
    about_account,
    about_inputs,
    about_size,
    about_test,
    why_flat,
)
from foxhunt_rt.jobs.capacity import check_backtest_fits
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.features import compute_features
from foxhunt_rt.market.times import Time, window_between
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.report import write_report
from foxhunt_rt.results import outputs
from foxhunt_rt.results.summary import BacktestSummary, provenance
from foxhunt_rt.results.tables import Tables, write_equity


def run_backtest(
    checkpoint: Checkpoint,
    read: Callable[[], Bars],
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
    bars = visible(read(), config)
    window = window_between(bars, *span)
    observer.loaded(bars)
    reuse.check_bar_size(checkpoint, bars)
    with nullcontext() if out is None else outputs.claimed(out):
        choice, known = open_device(device), bars[: window.stop]
        check_backtest_fits(choice.ops, known, config)
        observer.began(choice.reason, {"testing": len(window)})

        market = DeviceMarket(choice.ops, known, compute_features(known))
        backtest = Evaluator(choice.ops, market, config).continuous(
            checkpoint.weights, checkpoint.scaler, window, partial(observer.advanced, "testing")
        )
        simulation = Simulation(known, market.sigma, window, config)
        baselines = baseline_pnl(known, lambda: market.features, simulation)
        forecasts = Forecasts(backtest, checkpoint, market.features)
        tables = Tables.of(backtest.decisions["target"], simulation, baselines, forecasts)
        figures = tables.figures(known, market.sigma, config)
        start, end = map(datetime.fromisoformat, (figures["start"], figures["end"]))
        earlier = bars[: window.start] if window.start else None
        warnings = [
            *about_inputs(bars, config),
            *about_size(config),
            *reuse.about_order_flow(checkpoint, bars),
            *reuse.about_span(checkpoint, start, end, "Give a --start after"),
            *reuse.about_warm_up(checkpoint, earlier, "Give the training data too, and a --start"),
            *about_test("The backtest", figures),
            *about_account(figures),
        ]
        if not figures["trades"]:
            warnings.append(why_flat(config))
        for warning in warnings:
            observer.warned(warning)

        summary: BacktestSummary = {
            **provenance(choice.ops.name, config, bars, warnings),
            **figures,
            "out_of_sample": reuse.is_out_of_sample(checkpoint, start),
        }
        if out is not None:
            write_test(out, tables, config, summary)
    return summary, tables


def write_test(out: Path, tables: Tables, config: Config, summary: Mapping[str, Any]) -> None:
    try:
        tables.write(out)
        write_equity(out, tables.accounts(config, summary["data"]))
        outputs.write_json(out / outputs.SUMMARY, summary)
        write_report(out)
    except (WriteError, KeyboardInterrupt):
        # There is no --resume, so what it left would only bar the next attempt.
        for name in (outputs.SUMMARY, outputs.REPORT, outputs.EQUITY, *outputs.TABLES):
            with suppress(OSError):
                (out / name).unlink()
        raise
