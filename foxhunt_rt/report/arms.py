"""Panels that set a study's arms side by side, a row for each."""

from collections.abc import Sequence

from foxhunt_rt.evaluation.study.summary import METRICS, ArmSummary, Comparison, Metric, title
from foxhunt_rt.formatting import assignments, number
from foxhunt_rt.report.axes import Axis
from foxhunt_rt.report.charts import legend, ruler, strip
from foxhunt_rt.report.marks import Mark, line, points, uprights
from foxhunt_rt.report.markup import Content, Html, absent, panel, table, tag
from foxhunt_rt.report.rows import ABOUT_ARMS, ARM, about_accounts, cells
from foxhunt_rt.report.verdict import TONES
from foxhunt_rt.results.summary import StudySummary, verdicts

_ARMS_A_TABLE = 6


def figures(study: StudySummary) -> Html:
    arms = study["arms"]
    groups = (arms[at : at + _ARMS_A_TABLE] for at in range(0, len(arms), _ARMS_A_TABLE))
    return panel("The arms", map(_side_by_side, groups), f"{ABOUT_ARMS} {about_accounts(study)}")


def _side_by_side(arms: Sequence[ArmSummary]) -> Html:
    head = ((title(arm), tag("small", assignments(arm["settings"]))) for arm in arms)
    return table(("", *head), cells(ARM, {arm["name"]: arm for arm in arms}), "figures")


def intervals(study: StudySummary, metric: Metric) -> Html:
    chosen = [each for each in verdicts(study) if each["metric"] == metric]
    heading = f"{METRICS[metric].capitalize()}: the difference from {title(study['arms'][0])}"
    titles = {arm["name"]: title(arm) for arm in study["arms"]}
    rows = [(titles[each["arm"]], _interval(each), _reading(each)) for each in chosen]
    caption = (
        "An interval carries the luck of seeds and days, and allows for the number of comparisons. "
        "A verdict needs it to leave out zero."
    )
    return panel(heading, _strips(heading, rows, "Verdict"), caption)


def _interval(comparison: Comparison) -> list[Mark]:
    marks, tone = [uprights(0, "flat")], TONES[comparison["verdict"]]
    if comparison["interval"]:
        marks.append(line(comparison["interval"], (0, 0), f"{tone} bold"))
    if comparison["difference"] is not None:
        marks.append(points(comparison["difference"], 0, tone))
    return marks


def _reading(comparison: Comparison) -> Content:
    interval = comparison["interval"] or ()
    ends = " to ".join(f"{end:+.2%}" for end in interval) if any(interval) else "no interval"
    verdict = tag("b", comparison["verdict"], class_=TONES[comparison["verdict"]])
    return verdict, f" {number(comparison['difference'], '+.2%')}", tag("small", ends)


def seeds(study: StudySummary, metric: Metric) -> Html:
    heading, rows, marks = f"{METRICS[metric].capitalize()}: the spread over seeds", [], []
    for arm in study["arms"]:
        scores = [score for each in arm["replicates"] if (score := each[metric]) is not None]
        if scores and (overall := arm[metric]) is not None:
            marks = [
                points(scores, 0, "agent faint", "a seed"),
                points(overall, 0, "overall", "all seeds", "tick"),
            ]
            rows.append((title(arm), marks, f"{min(scores):.2%} to {max(scores):.2%}"))
        else:
            rows.append((title(arm), [], "no trades" if arm["replicates"] else "no seed finished"))
    if not marks:
        return panel(heading, absent("No seed has one."))
    return panel(heading, (legend(marks), _strips(heading, rows, "Range")))


def _strips(heading: str, rows: Sequence[tuple[str, list[Mark], Content]], last: str) -> Html:
    x = Axis.around((mark.x for _, marks, _ in rows for mark in marks), "percent")
    body = ((name, strip(heading, marks, x), words) for name, marks, words in rows)
    return table(("Arm", ruler(x), last), body, "strips")
