"""A user's own targets through the simulator, with a backtest's figures and files."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path
from typing import Any

import numpy as np

from foxhunt_rt.agent.market import Market, visible
from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.config import Config, fitted
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation import warnings
from foxhunt_rt.evaluation.baselines import baseline_pnl
from foxhunt_rt.evaluation.folds import within_test_dates
from foxhunt_rt.evaluation.foresight import about_foresight
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.market.bars import Floats
from foxhunt_rt.market.notes import utc
from foxhunt_rt.market.targets import Targets
from foxhunt_rt.market.times import iso
from foxhunt_rt.market.universe import Universe, Window
from foxhunt_rt.results import outputs
from foxhunt_rt.results.summary import SimulationSummary, provenance
from foxhunt_rt.results.tables import Tables
from foxhunt_rt.results.tabulate import tabulate
from foxhunt_rt.workflows.backtest import write_test
from foxhunt_rt.workflows.reader import Reader


def run_simulation(
    read_targets: Callable[[], Targets],
    read: Reader,
    out: Path | None,
    settings: Mapping[str, Any],
    observer: Observer,
) -> tuple[SimulationSummary, Tables]:
    config = Config(**{"brackets": False, **settings})
    if out is not None:
        outputs.check_folder(out)
    given, universe = read_targets(), visible(read(clock=bar_clock_of(config)), config)
    observer.loaded(universe)
    config = fitted(config, universe.first.bar_seconds, len(universe.instruments))
    wanted, assumed = given.for_each(universe)
    steps = _steps(wanted, given, universe, config)
    targets = np.nan_to_num(universe.window(steps).take(wanted))  # flat until its first target
    universe = universe.until(steps.stop)
    is_within = min(config.positions) <= targets.min() <= targets.max() <= max(config.positions)
    if not ("positions" in settings and is_within):
        config = config.model_copy(update={"positions": _extremes(targets)})

    with nullcontext() if out is None else outputs.claimed(out), ThreadPoolExecutor(1) as aside:
        simulation = Simulation(Market(universe), steps, config)
        window, counted = simulation.window, aside.submit(_orders, targets, simulation.window)
        _ = simulation.market.records  # which both threads need
        tables = tabulate(targets, simulation, aside.submit(baseline_pnl, simulation).result)
        figures, orders = tables.figures(simulation.market), counted.result()
        found = [
            *about_foresight(targets, window, figures),
            *warnings.about_inputs(universe, config),
            *warnings.about_brackets(config),
            *assumed,
            *warnings.about_size(config),
            *warnings.about_test("The strategy", figures, orders),
            *warnings.about_plans(tables.trades, config),
            *warnings.about_account(figures, config),
        ]
        summary: SimulationSummary = {
            **provenance("cpu", config, universe, list(dict.fromkeys(found))),
            **figures,
            "targets": given.source,
            "orders": orders,
        }
        for warning in summary["warnings"]:
            observer.warned(warning)
        if out is not None:
            write_test(out, tables, summary)
    return summary, tables


def _steps(wanted: Floats, given: Targets, universe: Universe, config: Config) -> range:
    """From the first target to the data's end, within any test_start and test_end."""
    time, first = universe.time, len(universe.time)
    for span in universe.whole.spans:
        if (waited := np.count_nonzero(np.isnan(span.take(wanted)))) < len(span.rows):
            first = min(first, int(time.searchsorted(span.bars.time[waited])))
    dated = within_test_dates(time, config)
    steps = range(max(first, dated.start), dated.stop)
    if len(steps) < 2:
        raise InputError(
            f"No bar is left to trade. The first target is at {utc(given.first)}, and the bars "
            f"run from {iso(time[0])} to {iso(time[-1])}. Check the targets' times, and any "
            "test_start and test_end."
        )
    return steps


def _orders(targets: Floats, window: Window) -> int:
    changes = (np.diff(targets[part][:-1], prepend=0) for _, part in window.parts())
    return int(sum(map(np.count_nonzero, changes)))


def _extremes(targets: Floats) -> tuple[float, ...]:
    """As `positions`, they set the default capital, and let ridge take the same sides and sizes."""
    extremes = sorted({min(float(targets.min()), 0.0), 0.0, max(float(targets.max()), 0.0)})
    return tuple(extremes) if len(extremes) > 1 else (0.0, 1.0)
