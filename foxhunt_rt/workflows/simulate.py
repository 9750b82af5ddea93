"""A user's own targets through the simulator, with a backtest's figures and files."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import nullcontext
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from foxhunt_rt.agent.market import visible
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation import warnings
from foxhunt_rt.evaluation.baselines import baseline_pnl
from foxhunt_rt.evaluation.folds import within_test_dates
from foxhunt_rt.evaluation.foresight import about_foresight
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.features import compute_features, compute_sigma
from foxhunt_rt.market.notes import utc
from foxhunt_rt.market.targets import Targets
from foxhunt_rt.market.times import iso
from foxhunt_rt.results import outputs
from foxhunt_rt.results.summary import SimulationSummary, provenance
from foxhunt_rt.results.tables import Tables
from foxhunt_rt.workflows.backtest import write_test

_OF_BRACKETS = ("target_multiple", "stop_multiple", "time_limit")


def run_simulation(
    read_targets: Callable[[], Targets],
    read: Callable[[], Bars],
    out: Path | None,
    settings: Mapping[str, Any],
    observer: Observer,
) -> tuple[SimulationSummary, Tables]:
    config = Config(**{"brackets": False, **settings})
    if out is not None:
        outputs.check_folder(out)
    given, bars = read_targets(), visible(read(), config)
    observer.loaded(bars)
    wanted, assumed = given.for_each(bars)
    window = _window(wanted, given, bars, config)
    bars, targets = bars[: window.stop], wanted[window.start : window.stop]
    is_within = min(config.positions) <= targets.min() <= targets.max() <= max(config.positions)
    if not ("positions" in settings and is_within):
        config = config.model_copy(update={"positions": _extremes(targets)})

    with nullcontext() if out is None else outputs.claimed(out):
        sigma = compute_sigma(bars)
        simulation = Simulation(bars, sigma, window, config)
        baselines = baseline_pnl(bars, partial(compute_features, bars), simulation)
        tables = Tables.of(targets, simulation, baselines)
        figures = tables.figures(bars, sigma, config)
        orders = int(np.count_nonzero(np.diff(targets[:-1], prepend=0)))
        found = [
            *about_foresight(targets, simulation.bars, figures),
            *warnings.about_inputs(bars, config),
            *assumed,
            *_about_unused(config),
            *warnings.about_size(config),
            *warnings.about_test("The strategy", figures, orders),
            *warnings.about_account(figures),
        ]
        summary: SimulationSummary = {
            **provenance("cpu", config, bars, list(dict.fromkeys(found))),
            **figures,
            "targets": given.source,
            "orders": orders,
        }
        for warning in summary["warnings"]:
            observer.warned(warning)
        if out is not None:
            write_test(out, tables, config, summary)
    return summary, tables


def _window(wanted: Floats, given: Targets, bars: Bars, config: Config) -> range:
    """From the first target to the data's end, within any test_start and test_end."""
    dated = within_test_dates(bars.time, config)
    window = range(max(int(np.count_nonzero(np.isnan(wanted))), dated.start), dated.stop)
    if len(window) < 2:
        raise InputError(
            f"No bar is left to trade. The first target is at {utc(given.time[0])}, and the bars "
            f"run from {iso(bars.time[0])} to {iso(bars.time[-1])}. Check the targets' times, and "
            "any test_start and test_end."
        )
    return window


def _about_unused(config: Config) -> Iterator[str]:
    changed = config.model_dump(include=set(_OF_BRACKETS), exclude_defaults=True)
    if changed and not config.brackets:
        yield f"Brackets are off, so {' and '.join(changed)} did nothing. Set brackets=on."


def _extremes(targets: Floats) -> tuple[float, ...]:
    """As `positions`, they set the default capital, and let ridge take the same sides and sizes."""
    extremes = sorted({min(float(targets.min()), 0.0), 0.0, max(float(targets.max()), 0.0)})
    return tuple(extremes) if len(extremes) > 1 else (0.0, 1.0)
