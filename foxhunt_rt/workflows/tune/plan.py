"""What a search runs."""

import hashlib
import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from numbers import Integral
from typing import Any, Self

from foxhunt_rt.agent.bridge import refuse_leak
from foxhunt_rt.config import GUARDS, OF_BRACKETS, Config, defaulting, stated
from foxhunt_rt.errors import InputError, naming
from foxhunt_rt.evaluation.folds import Fold, can_train, fold_before, has_episodes
from foxhunt_rt.formatting import assignments
from foxhunt_rt.jobs.task import Task, Yield
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.tune.space import Space, Vary, draw, space_of

DEFAULT_TRIALS = 50
_MOST_TRIALS = 10_000


@dataclass(frozen=True)
class Search:
    config: Config  # the defaults: all that was given, with nothing varied
    space: Space
    asked: int  # trials, of which a small space has fewer
    drawn: list[dict[str, Any]]
    configs: list[Config]  # of each draw

    @classmethod
    def of(cls, config: Config, vary: Vary | None, trials: int) -> Self:
        if not isinstance(trials, Integral) or not 2 <= trials <= _MOST_TRIALS:
            raise InputError(f"--trials must be from 2 to {_MOST_TRIALS:,}, not {trials!r}.")
        refuse_leak(config)
        space, trials = space_of(config, vary), int(trials)
        # What the trials take for granted holds for the defaults, or they would differ in that too.
        if space.keys() & GUARDS and "reward" not in space:
            config = defaulting(config, reward="per_bar")
        if space.keys() & OF_BRACKETS and "brackets" not in space:
            config = defaulting(config, brackets=True)
        drawn, configs = draw(space, trials, config.seed), []
        for settings in drawn:
            with naming(_trial(settings)):
                configs.append(Config(**stated(config) | settings))
            refuse_leak(configs[-1])
        return cls(config, space, trials, drawn, configs)

    def fitted(self, fit: Callable[[Config], Config]) -> Self:
        return replace(self, config=fit(self.config), configs=list(map(fit, self.configs)))

    def ranking(self, universe: Universe, fold: Fold, trial: int) -> Task:
        """Its test is the fold's validation, so it learns, picks its epoch and fits its forecast
        on bars before that."""
        self.winning(universe, fold, trial)  # so that one that could not is refused at the start
        return self._task(universe, fold.validation, fold, trial, "score")

    def winning(self, universe: Universe, fold: Fold, trial: int) -> Task:
        """As `train` would run it with the trial's settings."""
        return self._task(universe, fold.test, fold, trial, "agent")

    @property
    def varied(self) -> dict[str, str]:
        """As `--vary` takes them."""
        return {key: str(values) for key, values in self.space.items()}

    @property
    def settings(self) -> dict[str, Any]:
        """What may not change once the search has begun."""
        return {
            # To add trials until the test looks good would make that test worthless.
            "trials": self.asked,
            "vary": self.varied,
            "config": self.config,
            # Another SciPy might draw others.
            "draws": hashlib.sha256(json.dumps(self.drawn).encode()).hexdigest()[:8],
        }

    def warnings(self) -> Iterator[str]:
        if len(self.drawn) < self.asked:
            yield f"Only {len(self.drawn):,} different trials could be drawn, not {self.asked:,}."
        if given := {key: value for key, value in stated(self.config).items() if key in self.space}:
            yield f"Trials vary what was given as {assignments(given)}. Only the defaults keep it."

    def _task(self, universe: Universe, test: range, of: Fold, trial: int, yields: Yield) -> Task:
        config = self.configs[trial]
        fold = fold_before(universe.time, test, config, of.index)
        if not (can_train(fold, config) and has_episodes(universe, fold, config)):
            more = "a longer train_span" if config.train_span else "more data or a later test_start"
            raise InputError(
                f"{_trial(self.drawn[trial])}: {of.name} has too few bars to learn from. A "
                "search needs a quarter more than a run, since it sets a window aside to rank on. "
                f"Give {more}, or lower horizon and episode_steps."
            )
        return Task.of(config, config.seed, fold, yields)


def _trial(settings: dict[str, Any]) -> str:
    return f"The trial with {assignments(settings)}"
