"""What `summary.json`, `study.json` and `tune.json` hold."""

from collections.abc import Mapping
from importlib.metadata import version
from itertools import chain
from typing import Any, TypedDict

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import FoldSummary, TestFigures
from foxhunt_rt.evaluation.search.ranking import Choice
from foxhunt_rt.evaluation.study.summary import ArmSummary, Comparison, Failure
from foxhunt_rt.market.description import describe
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.results.checksums import Checksums
from foxhunt_rt.results.outputs import FORMAT_VERSION


class Provenance(Checksums):
    format_version: int
    version: str
    device: str
    config: dict[str, Any]
    data: dict[str, Any]
    warnings: list[str]


class RunSummary(Provenance):
    updates: int
    env_steps: int
    test: TestFigures  # all test windows, end to end
    folds: list[FoldSummary]


class BacktestSummary(Provenance, TestFigures):
    out_of_sample: bool  # every bar is later than those that the agent learned from
    leans_on: dict[str, float]


class SimulationSummary(Provenance, TestFigures):
    targets: str  # where they came from
    orders: int  # how often they changed


class StudySummary(Provenance):
    seeds: int
    blocks: int
    arms: list[ArmSummary]
    total_return_comparisons: list[Comparison]
    comparisons: list[Comparison]  # each arm's on net return, and then on win rate
    failures: list[Failure]


class TunedFold(FoldSummary, Choice):
    """The winner's, and how it was chosen."""

    ranked_on: list[str]  # the first bar and the last


class Untuned(TypedDict):
    test: TestFigures
    folds: list[FoldSummary]


class TuneSummary(Provenance):
    vary: dict[str, str]
    test: TestFigures  # the winners', end to end
    defaults: Untuned | None  # None if they diverged
    folds: list[TunedFold]


def provenance(device: str, config: Config, universe: Universe, warnings: list[str]) -> Provenance:
    return {
        "format_version": FORMAT_VERSION,
        "version": version("foxhunt-rt"),
        "device": device,
        "config": config.model_dump(mode="json"),
        "data": describe(universe),
        "warnings": warnings,
    }


def verdicts(study: StudySummary) -> list[Comparison]:
    """The comparisons that are shown, arm by arm."""
    on_wins = (each for each in study["comparisons"] if each["metric"] == "win_rate")
    return list(chain(*zip(study["total_return_comparisons"], on_wins, strict=True)))


def trader_of(summary: Mapping[str, Any]) -> str:
    """What the text calls whoever made the targets."""
    return "strategy" if "targets" in summary else "agent"
