"""What a study runs, and the record by which a later call knows it for the same study."""

import hashlib
import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import COLUMNS, Bars
from foxhunt_rt.research import outputs
from foxhunt_rt.research.folds import Fold, walk_forward
from foxhunt_rt.research.summary import FORMAT_VERSION

Arms = Mapping[str, Mapping[str, Any]]

DEFAULT_ARMS: Arms = {"baseline": {"bridge": "off"}, "bridge": {"bridge": "on"}}
DEFAULT_SEEDS = 8
_MOST_SEEDS, _MOST_ARMS = 10_000, 1000


@dataclass(frozen=True)
class Arm:
    index: int
    name: str
    config: Config
    overridden: tuple[str, ...]

    @property
    def settings(self) -> dict[str, Any]:
        return self.config.model_dump(mode="json", include=set(self.overridden))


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
        made = (_arm(index, *arm, config, seeds) for index, arm in enumerate(arms.items()))
        return cls(config, tuple(made), seeds)

    def seeds_of(self, arm: Arm) -> range:
        return range(arm.config.seed, arm.config.seed + self.seeds)

    def jobs(self, bars: int) -> Iterator[StudyJob]:
        for arm in self.arms:
            folds = walk_forward(bars, arm.config)
            yield from (StudyJob(arm, seed, fold) for seed in self.seeds_of(arm) for fold in folds)

    def register(self, out: Path, bars: Bars) -> None:
        """Write the plan down or, if `out` already has one, refuse any change to it."""
        record = {
            "format_version": FORMAT_VERSION,
            "version": version("foxhunt-rt"),
            "data": _fingerprint(bars),
            "seeds": self.seeds,
            "arms": {arm.name: arm.config.model_dump(mode="json") for arm in self.arms},
        }
        if not (out / outputs.PLAN).exists():
            outputs.write_json(out / outputs.PLAN, record)
        elif change := next(_changes(outputs.read_json(out / outputs.PLAN), record), None):
            raise InputError(
                f"{out} holds a study {change}. Give what it began with to go on with it, or "
                "choose another --out."
            )


def _arm(index: int, name: object, settings: object, base: Config, seeds: int) -> Arm:
    if not isinstance(name, str) or not name.strip() or not name.isprintable():
        raise InputError(f"An arm's name must be a line of text, not {name!r}.")
    if not isinstance(settings, Mapping) or not all(isinstance(key, str) for key in settings):
        raise InputError(f"Arm {name!r} must be settings like {{'horizon': 50}}, not {settings!r}.")
    try:
        config = Config(**dict(base) | dict(settings))
        Config(seed=config.seed + seeds - 1)
    except InputError as problem:
        raise InputError(f"Arm {name!r}: {problem}") from None
    return Arm(index, name, config, tuple(settings))


def _fingerprint(bars: Bars) -> str:
    digest = hashlib.sha256(json.dumps(bars.bar_seconds).encode())
    for name in COLUMNS:
        if (column := getattr(bars, name)) is not None:
            digest.update(name.encode() + column.tobytes())
    return f"sha256:{digest.hexdigest()}"


def _changes(old: Mapping[str, Any], new: Mapping[str, Any]) -> Iterator[str]:
    if old.get("data") != new["data"]:
        yield "of other data"
    if old.get("version") != new["version"]:
        # Jobs run arm by arm, so a change in the code would pass for a difference between arms.
        yield f"begun by foxhunt_rt {old.get('version')}, not {new['version']}"
    if old["seeds"] != new["seeds"]:
        # To add seeds until a verdict appears would make that verdict worthless.
        yield f"of {old['seeds']} seeds, not {new['seeds']}"
    if list(old["arms"]) != list(new["arms"]):
        yield f"of other arms: {', '.join(map(repr, old['arms']))}"
    for name, settings in new["arms"].items():
        before = Config(**old["arms"][name]).model_dump(mode="json")
        for key, value in settings.items():
            if before[key] != value:
                yield f"whose arm {name!r} has {key}={before[key]}, not {value}"
