"""What a reader has to know before believing a search."""

from collections.abc import Iterator, Sequence

from foxhunt_rt.evaluation.intervals import ERROR_RATE
from foxhunt_rt.evaluation.search.ranking import Choice
from foxhunt_rt.formatting import counted


def about_choice(name: str, choice: Choice) -> Iterator[str]:
    trials, deflated = choice["trials"], choice["deflated_sharpe"]
    if errors := [trial["error"] for trial in trials if trial["error"]]:
        yield f"{name}: {counted(len(errors), 'trial')} could not win. The first: {errors[0]}"
    if deflated is None:
        yield (
            f"{name}: no trial made money on the ranking window. The first that stayed out "
            "was chosen, which says nothing for its settings."
        )
    elif len({trial["sharpe"] for trial in trials} - {None}) == 1:
        yield (
            f"{name}: all trials scored alike, so the first was chosen. The varied settings "
            "may have no effect beside the others."
        )
    elif deflated < 1 - ERROR_RATE:
        yield (
            f"{name}: the winner did no better on the ranking window than the luckiest of "
            f"{counted(len(trials), 'trial')} might with no skill. Do not take its settings for a "
            "finding."
        )


def about_horizons(choices: Sequence[Choice], horizon: int) -> Iterator[str]:
    if any(choice["chosen"].get("horizon", horizon) != horizon for choice in choices):
        yield (
            "The winners forecast the direction over horizons of their own. The direction accuracy "
            f"and calibration of all tests together hold them to the defaults' {horizon:,} bars."
        )
