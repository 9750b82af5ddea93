"""The panel of what the forecast found, and how well it held."""

from collections.abc import Sequence

from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.evaluation.skill import ForecastSummary, is_beyond_luck
from foxhunt_rt.forecast.sample import Skill
from foxhunt_rt.formatting import number
from foxhunt_rt.report.markup import Html, panel, table, tag

_HEAD = "", "Held-out skill", "Skill in the test", "Bars on a side", "Could have found"
_CAPTION = (
    "Skill is the correlation of the forecast with the next return that an order can get, with its "
    "95% interval. Held-out skill is on training and validation bars, each forecast by a fit that "
    "left it out. Bars on a side is how long the forecast keeps its sign. Could have found is the "
    "yearly Sharpe ratio, after costs, of a simple edge that this much data shows four "
    "times in five."
)


def skill(value: Skill | None) -> str:
    if value is None:
        return "no forecast"
    low, high = value["interval"]
    return f"{value['correlation']:+.4f} ({low:+.4f} to {high:+.4f})"


def forecasts(folds: Sequence[FoldSummary]) -> Html | None:
    """`folds` may be those of many seeds, which share their forecasts."""
    known = {fold["fold"]: each for fold in folds if (each := fold.get("forecast"))}
    if not known:
        return None
    rows = (
        (
            f"Fold {fold}",
            tag("b" if is_beyond_luck(each["skill"]) else "span", skill(each["skill"])),
            skill(each["test_skill"]),
            number(each["horizon"], ",.0f"),
            f"{each['detectable_sharpe']:.1f}",
        )
        for fold, each in known.items()
    )
    return panel("The forecast", (table(_HEAD, rows), _terms(*max(known.items()))), _CAPTION)


def _terms(fold: int, forecast: ForecastSummary) -> Html | None:
    rows = [(words, f"{size:+.4f}") for words, size in forecast["terms"].items()]
    head = f"The largest terms of fold {fold}", "Typical size, in volatilities"
    return table(head, rows) if rows else None
