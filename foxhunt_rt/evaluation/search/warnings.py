"""What a reader has to know before believing a search."""

from collections.abc import Iterator

from foxhunt_rt.evaluation.intervals import ERROR_RATE
from foxhunt_rt.evaluation.search.ranking import Choice
from foxhunt_rt.formatting import counted


def about_choice(fold: int, choice: Choice) -> Iterator[str]:
    trials, deflated = choice["trials"], choice["deflated_sharpe"]
    if errors := [trial["error"] for trial in trials if trial["error"]]:
        yield f"Fold {fold}: {counted(len(errors), 'trial')} could not win. The first: {errors[0]}"
    if deflated is None:
        yield (
            f"Fold {fold}: no trial made money on the ranking window. The first that stayed out "
            "was chosen, which says nothing for its settings."
        )
    elif deflated < 1 - ERROR_RATE:
        yield (
            f"Fold {fold}: the winner did no better on the ranking window than the luckiest of "
            f"{counted(len(trials), 'trial')} might with no skill. Do not take its settings for a "
            "finding."
        )
