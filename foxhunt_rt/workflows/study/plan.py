"""What a study runs."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from foxhunt_rt.config import GUARDS, OF_BRACKETS, Config, defaulting, stated
from foxhunt_rt.errors import InputError, naming_arm
from foxhunt_rt.evaluation.folds import Fold, folds_of
from foxhunt_rt.evaluation.study.summary import Arm
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.results import outputs

Arms = Mapping[str, Mapping[str, Any]]

DEFAULT_ARMS: Arms = {"baseline": {"bridge": "off"}, "bridge": {"bridge": "on"}}
DEFAULT_SEEDS = 8
_MOST_SEEDS, _MOST_ARMS = 10_000, 1000


@dataclass(frozen=True)
class StudyJob:
    arm: Arm
    seed: int
    fold: Fold

    def folder(self, study: Path) -> Path:
        return outputs.fold_folder(
            outputs.replicate_folder(study, self.arm.index, self.seed), self.fold.index
        )


@dataclass(frozen=True)
class Plan:
    config: Config  # before any arm's settings
    arms: tuple[Arm, ...]
    seeds: int

    @classmethod
    def of(cls, config: Config, arms: Arms | None, seeds: int) -> "Plan":
        if not isinstance(seeds, int) or isinstance(seeds, bool) or not 1 <= seeds <= _MOST_SEEDS:
            raise InputError(f"--seeds must be from 1 to {_MOST_SEEDS:,}, not {seeds!r}.")
        arms = DEFAULT_ARMS if arms is None else arms
        if not isinstance(arms, Mapping) or not 2 <= len(arms) <= _MOST_ARMS:
            raise InputError(
                f"A study compares 2 to {_MOST_ARMS:,} arms, of which the first is the reference. "
                "Give them like --arm plain --arm short:horizon=50 or, in Python, "
                "arms={'plain': {}, 'short': {'horizon': 50}}."
            )
        made = [_arm(index, *arm, config, seeds) for index, arm in enumerate(arms.items())]
        return cls(config, tuple(made), seeds).fitted(partial(defaulting, **dict(_implied(made))))

    def fitted(self, fit: Callable[[Config], Config]) -> "Plan":
        arms = []
        for arm in self.arms:
            with naming_arm(arm.name):
                arms.append(replace(arm, config=fit(arm.config)))
        return Plan(fit(self.config), tuple(arms), self.seeds)

    def seeds_of(self, arm: Arm) -> range:
        return range(arm.config.seed, arm.config.seed + self.seeds)

    def jobs(self, universe: Universe) -> Iterator[StudyJob]:
        spans = set()
        for arm in self.arms:
            with naming_arm(arm.name):
                folds = folds_of(universe, arm.config)
            spans.add((folds[0].test.start, folds[-1].test.stop))
            if len(spans) > 1:
                raise InputError(
                    f"Arm {arm.name!r} is tested on other bars than {self.arms[0].name!r}, so the "
                    "two cannot be compared. Set test_start and test_end for the whole study."
                )
            yield from (StudyJob(arm, seed, fold) for seed in self.seeds_of(arm) for fold in folds)

    @property
    def unused(self) -> dict[str, Any]:
        """Settings that were changed for the whole study, and that every arm changes again."""
        changed = self.config.model_dump(mode="json", exclude_defaults=True, exclude_unset=True)
        return {
            key: value
            for key, value in changed.items()
            if all(arm.settings.get(key, value) != value for arm in self.arms)
        }

    @property
    def settings(self) -> dict[str, Any]:
        """What may not change once the study has begun."""
        return {
            # To add seeds until a verdict appears would make that verdict worthless.
            "seeds": self.seeds,
            "arms": {arm.name: arm.config for arm in self.arms},
        }


def _implied(arms: Sequence[Arm]) -> Iterator[tuple[str, Any]]:
    """What one arm's settings take for granted holds for all, or they would differ in that too."""
    for arm in arms:
        settings = stated(arm.config)
        if settings.keys() & {*GUARDS, "bridge"} or settings.get("reward") == "per_trade":
            yield "reward", "per_bar"
        if settings.keys() & OF_BRACKETS or arm.settings.get("brackets") is False:
            yield "brackets", True


def _arm(index: int, name: object, settings: object, base: Config, seeds: int) -> Arm:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"An arm's name must be a line of text, not {name!r}.")
    if not isinstance(settings, Mapping) or not all(isinstance(key, str) for key in settings):
        raise InputError(f"Arm {name!r} must be settings like {{'horizon': 50}}, not {settings!r}.")
    with naming_arm(name):
        config = Config(**stated(base) | dict(settings))
        Config(seed=config.seed + seeds - 1)
        if config.bar_clock != base.bar_clock:
            raise InputError("All arms are tested on the same bars. Set bar_clock for the study.")
    return Arm(index, name, config, tuple(dict.fromkeys(key.partition(".")[0] for key in settings)))
