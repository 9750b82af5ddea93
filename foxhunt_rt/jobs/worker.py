"""One job after another on one device: train a fold, keep its best epoch, and test that once."""

import math
from dataclasses import dataclass
from functools import partial
from statistics import fmean

import numpy as np

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.diagnosis import diagnose
from foxhunt_rt.agent.evaluator import Backtest, Evaluator
from foxhunt_rt.agent.job import Job
from foxhunt_rt.agent.market import DeviceMarket
from foxhunt_rt.agent.trainer import Trainer
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import EpochSummary, TrainingSummary, measure, merit
from foxhunt_rt.evaluation.folds import Fold
from foxhunt_rt.forecast.selection import selected_features
from foxhunt_rt.jobs.divergence import DivergenceError
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.market.features import feature_names
from foxhunt_rt.market.scaler import Scaler
from foxhunt_rt.market.times import iso
from foxhunt_rt.ops.interface import Ops

# What is not finite is reported once, by name, and not by a warning from each NumPy call.
_quietly = np.errstate(over="ignore", invalid="ignore")


@dataclass(frozen=True)
class FoldResult:
    summary: TrainingSummary
    checkpoint: Checkpoint
    test: Backtest


class _NotFinite(Exception):
    """Its message says what is not."""


class Worker:
    """Owns one trainer and one evaluator, so buffers and graphs are made once for all its jobs."""

    def __init__(self, ops: Ops, market: DeviceMarket, config: Config) -> None:
        self._market = market
        self._config = config
        self._trainer = Trainer(ops, market, config)
        self._evaluator = Evaluator(ops, market, config)
        self._measure = partial(measure, bars=market.bars, sigma=market.sigma, config=config)

    def run(self, fold: Fold, seed: int, observer: Observer) -> FoldResult:
        job = self._job(fold, seed)
        scaler = job.scaler
        self._trainer.reset(job)

        history: list[EpochSummary] = []
        kept: Checkpoint | None = None
        for number in range(1, self._config.epochs + 1):
            try:
                epoch, weights = self._epoch(fold, number, scaler, observer)
            except _NotFinite as symptom:
                symptom.__traceback__ = None  # or its frames would keep this worker alive
                raise DivergenceError(self._explain(job, number, symptom, observer), kept) from None
            history.append(epoch)
            best = max(history, key=partial(merit, config=self._config))
            if best is epoch:
                kept = self._checkpoint(weights, scaler, fold, seed)
            observer.epoch_ended(fold.index, epoch)

        assert kept is not None  # there is always an epoch
        advance = partial(observer.advanced, "testing")
        test = self._evaluator.continuous(kept.weights, scaler, fold.test, advance)
        updates, env_steps = self._trainer.progress()
        names = feature_names(self._market.bars.has_book)
        summary: TrainingSummary = {
            "fold": fold.index,
            "leak": self._config.bridge == "leak",
            "selected_features": None if job.selected is None else [names[i] for i in job.selected],
            "best_epoch": best["epoch"],
            "updates": updates,
            "env_steps": env_steps,
            "train": best["train"],
            "validation": best["validation"],
            "epochs": history,
        }
        return FoldResult(summary, kept, test)

    def _job(self, fold: Fold, seed: int) -> Job:
        market, window = self._market, fold.train
        values = market.features.values[window.start : window.stop]
        scaler = market.once(("scaler", window), partial(Scaler.fit, values))
        select = partial(selected_features, market.bars, market.features, scaler, window)
        selected = (
            market.once(("selected", window), select) if self._config.select_features else None
        )
        return Job(seed, fold.index, window, scaler, selected)

    @_quietly
    def _epoch(
        self, fold: Fold, number: int, scaler: Scaler, observer: Observer
    ) -> tuple[EpochSummary, np.ndarray]:
        cycles = [self._cycle(observer) for _ in range(self._config.cycles_per_epoch)]
        weights = self._trainer.average_weights()
        if not np.isfinite(weights).all():
            raise _NotFinite("a weight")

        train, validation = self._evaluator.in_lanes(weights, scaler, [fold.train, fold.validation])
        if not all(np.isfinite(validation.decisions[name]).all() for name in ("q", "p_up")):
            raise _NotFinite("an output on validation")
        epoch: EpochSummary = {
            "epoch": number,
            "losses": {name: fmean(losses[name] for losses in cycles) for name in cycles[0]},
            "train": self._measure(train),
            "validation": self._measure(validation),
        }
        observer.advanced("validating", len(fold.train) + len(fold.validation))
        return epoch, weights

    def _cycle(self, observer: Observer) -> dict[str, float]:
        self._trainer.cycle()
        losses = self._trainer.losses()
        for name, loss in losses.items():
            if not math.isfinite(loss):
                raise _NotFinite(f"the {name} loss")
        observer.advanced("training", 1)
        return losses

    @_quietly
    def _explain(self, job: Job, epoch: int, symptom: _NotFinite, observer: Observer) -> str:
        cycles = self._config.cycles_per_epoch
        suspect = range((epoch - 1) * cycles, epoch * cycles)
        cause = diagnose(self._trainer, job, suspect, partial(observer.advanced, "training", 0))
        place = f"fold {job.fold}, epoch {epoch}"
        return f"Training diverged in {place}: {symptom} is not finite. {cause}"

    def _checkpoint(self, weights: np.ndarray, scaler: Scaler, fold: Fold, seed: int) -> Checkpoint:
        bars = self._market.bars
        return Checkpoint(
            weights=weights,
            scaler=scaler,
            config=self._config.model_copy(update={"seed": seed}),
            bar_seconds=bars.bar_seconds,
            order_flow=bars.order_flow,
            seen=(iso(bars.time[fold.train[0]]), iso(bars.time[fold.validation[-1]])),
            earlier_bars=fold.train.start,
        )
