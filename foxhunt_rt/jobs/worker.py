"""One job after another on one device: train a fold, keep its best epoch, and test that once."""

import math
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.device_market import DeviceMarket
from foxhunt_rt.agent.diagnosis import diagnose
from foxhunt_rt.agent.evaluator import Backtest, Evaluator
from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import EpochSummary, TrainingSummary, measure, merit
from foxhunt_rt.evaluation.folds import Fold
from foxhunt_rt.evaluation.simulation import Simulation
from foxhunt_rt.forecast.forecaster import Forecast
from foxhunt_rt.jobs.divergence import DivergenceError
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.preparation import Preparation
from foxhunt_rt.jobs.task import Task
from foxhunt_rt.market.times import iso
from foxhunt_rt.ops.interface import Ops

Turn = Callable[[], AbstractContextManager[None]]

# What is not finite is reported once, by name, and not by a warning from each NumPy call.
_quietly = np.errstate(over="ignore", invalid="ignore")


@dataclass(frozen=True)
class FoldResult:
    summary: TrainingSummary
    checkpoint: Checkpoint
    test: Backtest | None  # None for a final fit
    forecast: Forecast | None  # that the test was given


class _NotFinite(Exception):
    """Its message says what is not."""


class Worker:
    """Owns one trainer and one evaluator, so buffers and graphs are made once for all its jobs.

    Their configs must have the shape of its first.
    """

    def __init__(self, ops: Ops, market: DeviceMarket, config: Config) -> None:
        self._market = market
        self._config = config
        self._trainer = Trainer(ops, market, config)
        self._evaluator = Evaluator(ops, market, config)

    def run(self, task: Task, observer: Observer, turn: Turn = nullcontext) -> FoldResult:
        """Each epoch's training waits for a `turn` at the device."""
        self._config = self._evaluator.config = task.config
        picked = None
        for fold in task.passes:
            done = self._pass(fold, task.seed, observer, turn, picked)
            picked = done.summary["best_epoch"]
        return done

    def _pass(
        self, fold: Fold, seed: int, observer: Observer, turn: Turn, picked: int | None
    ) -> FoldResult:
        """It keeps its best epoch, unless one has been `picked` already."""
        tick = partial(observer.advanced, "training", 0)
        prepared, host = Preparation(self._market, fold, self._config, tick), self._market.host
        job = prepared.job(seed)
        trials = [Simulation.shared(self._market, steps, self._config) for steps in fold.measured]
        self._trainer.reset(job, self._config)

        history: list[EpochSummary] = []
        kept: Checkpoint | None = None
        for number in range(1, (picked or self._config.epochs) + 1):
            try:
                with turn():
                    cycles = self._train(observer)
                epoch, weights = self._validate(job, prepared, trials, number, cycles)
            except _NotFinite as symptom:
                symptom.__traceback__ = None  # or its frames would keep this worker alive
                cause = self._explain(job, fold, number, symptom, observer)
                raise DivergenceError(cause, kept) from None
            history.append(epoch)
            best = epoch if picked else max(history, key=partial(merit, config=self._config))
            if best is epoch:
                kept = self._checkpoint(weights, prepared, fold, seed)
            observer.advanced("validating", sum(len(trial.window) for trial in trials))
            if not fold.is_final:  # whose figures are of bars that it learns from
                observer.epoch_ended(fold.index, epoch)

        assert kept is not None  # there is always an epoch
        advance, forecast, test = partial(observer.advanced, "testing"), prepared.kept, None
        if not fold.is_final:
            window = host.universe.window(fold.test)
            test = self._evaluator.continuous(kept.weights, job.scaler, window, advance, forecast)
        updates, env_steps = self._trainer.progress()
        names = host.input_names
        summary: TrainingSummary = {
            "fold": fold.index,
            "leak": self._config.bridge == "leak",
            "selected_features": None if job.selected is None else [names[i] for i in job.selected],
            "forecast": prepared.fit.summary if prepared.fit else None,
            "best_epoch": best["epoch"],
            "updates": updates,
            "env_steps": env_steps,
            "train": best["train"],
            "validation": best["validation"],
            "epochs": history,
        }
        return FoldResult(summary, kept, test, forecast)

    @_quietly
    def _validate(
        self,
        job: Job,
        prepared: Preparation,
        trials: Sequence[Simulation],
        number: int,
        cycles: Sequence[dict[str, float]],
    ) -> tuple[EpochSummary, np.ndarray]:
        weights = self._trainer.average_weights()
        if not np.isfinite(weights).all():
            raise _NotFinite("a weight")

        windows = [trial.window for trial in trials]
        train, validation = self._evaluator.in_lanes(
            weights, job.scaler, windows, prepared.held_out
        )
        if not all(np.isfinite(validation.decisions[name]).all() for name in ("q", "p_up")):
            raise _NotFinite("an output on validation")
        epoch: EpochSummary = {
            "epoch": number,
            "independent_bars": prepared.samples,
            "expected_reward": self._expected_reward(job, prepared.held_out, trials[1], validation),
            "losses": {name: fmean(losses[name] for losses in cycles) for name in cycles[0]},
            "train": measure(train, trials[0]),
            "validation": measure(validation, trials[1]),
        }
        return epoch, weights

    def _expected_reward(
        self, job: Job, forecast: Forecast | None, trial: Simulation, traded: Backtest
    ) -> float | None:
        if not (forecast and self._config.is_paid_by_forecast):
            return None
        targets = traded.decisions["target"]
        charge = job.hurdle / job.reward_scale * float(np.abs(targets).mean())
        return trial.expected_reward(targets, trial.window.take(forecast.expected)) - charge

    @_quietly
    def _train(self, observer: Observer) -> list[dict[str, float]]:
        """An epoch, with each cycle's losses."""
        cycles, advance = [], partial(observer.advanced, "training", 1)
        for losses in self._trainer.cycles(self._config.cycles_per_epoch, advance):
            for name, loss in losses.items():
                if not math.isfinite(loss):
                    raise _NotFinite(f"the {name} loss")
            cycles.append(losses)
        return cycles

    @_quietly
    def _explain(
        self, job: Job, fold: Fold, epoch: int, symptom: _NotFinite, observer: Observer
    ) -> str:
        cycles = self._config.cycles_per_epoch
        suspect = range((epoch - 1) * cycles, epoch * cycles)
        cause = diagnose(self._trainer, job, suspect, partial(observer.advanced, "training", 0))
        place = f"{fold.name}, epoch {epoch}"
        return f"Training diverged in {place}: {symptom} is not finite. {cause}"

    def _checkpoint(
        self, weights: np.ndarray, prepared: Preparation, fold: Fold, seed: int
    ) -> Checkpoint:
        host, config = self._market.host, self._config
        universe = host.universe
        # Sizing that was not asked for follows the instruments that the agent is given later.
        sizing = config.sizing if "sizing" in config.model_fields_set else None
        return Checkpoint(
            weights=weights,
            scaler=prepared.scaler,
            config=config.model_copy(update={"seed": seed, "sizing": sizing}),
            bar_seconds=universe.first.bar_seconds,
            order_flow=universe.first.order_flow,
            seen=(iso(universe.time[fold.train[0]]), iso(universe.time[fold.validation[-1]])),
            earlier_bars=fold.train.start,
            instruments=tuple(universe.until(fold.validation.stop).names),
            signals=host.signals,
            forecaster=prepared.fit.forecaster if prepared.fit else None,
            paid_funding=universe.has_funding,
            is_final=fold.is_final,
        )
