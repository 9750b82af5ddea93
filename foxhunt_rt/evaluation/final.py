"""What can be said of an agent that was fitted on all the bars, and so has no test."""

from collections.abc import Iterator
from typing import NotRequired, TypedDict

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import TrainingSummary
from foxhunt_rt.evaluation.skill import ForecastSummary, could_have_found, is_beyond_luck
from foxhunt_rt.evaluation.warnings import why_flat
from foxhunt_rt.formatting import assignments, counted, minute


class FinalSummary(TypedDict):
    """It has no figures of trading, since each would be of bars that the agent learned from."""

    start: str
    end: str
    best_epoch: int
    updates: int
    env_steps: int
    selected_features: list[str] | None
    forecast: ForecastSummary | None
    warnings: list[str]
    chosen: NotRequired[dict[str, object]]  # of a search, with the rest of its `Choice`


def summarise_final(fit: TrainingSummary, config: Config) -> FinalSummary:
    return {
        "start": fit["train"]["start"],
        "end": fit["validation"]["end"],
        "best_epoch": fit["best_epoch"],
        "updates": fit["updates"],
        "env_steps": fit["env_steps"],
        "selected_features": fit["selected_features"],
        "forecast": fit["forecast"],
        "warnings": [*_about_fit(fit, config)],
    }


def untested(final: FinalSummary, where: str) -> str:
    """`where` tells the reader where the tests of the folds are, such as "above"."""
    chosen = f", with {assignments(final['chosen'])}" if "chosen" in final else ""
    return (
        f"It was fitted on the bars from {minute(final['start'])} to {minute(final['end'])} UTC"
        f"{chosen}. So it is untested: the tests {where} speak for the method, and not for this "
        "agent. Only later bars can test it, in a backtest or in paper trading."
    )


def about_later_bars(count: int, config: Config) -> Iterator[str]:
    if count:
        yield (
            f"The final agent is not fitted on the {counted(count, 'bar')} after "
            f"test_end={config.test_end}. A backtest can test it on those. To trade on all that "
            "is known, run again without test_end."
        )


def _about_fit(fit: TrainingSummary, config: Config) -> Iterator[str]:
    forecast = fit["forecast"]
    if not (fit["train"]["trades"] or fit["validation"]["trades"]):
        yield f"The final agent made no trades on the bars that it learned from. {why_flat(config)}"
    elif forecast and not is_beyond_luck(forecast["skill"]):
        yield (
            "The final agent's forecast found no edge beyond luck, so it trades on what may be "
            f"luck. {could_have_found(forecast)}"
        )
    elif fit["selected_features"] == []:
        yield "The final agent trades although no feature foretold returns beyond luck."
