"""The result in plain words, and what a reader has to know before believing it."""

from collections.abc import Iterable, Sequence
from typing import Any

from foxhunt_rt.evaluation.account import Accounts
from foxhunt_rt.evaluation.baselines import BASELINES
from foxhunt_rt.evaluation.figures import Figures
from foxhunt_rt.evaluation.final import FinalSummary, untested
from foxhunt_rt.evaluation.intervals import Lead
from foxhunt_rt.evaluation.study.summary import Comparison, in_words
from foxhunt_rt.evaluation.verdict import Verdict, judge
from foxhunt_rt.formatting import counted
from foxhunt_rt.report.markup import Content, Html, panel, table, tag
from foxhunt_rt.report.rows import (
    cells,
    test_table,
)
from foxhunt_rt.results.summary import StudySummary, trader_of, verdicts

TONES = {"helps": "good", "hurts": "bad", "inconclusive": "unsure"}
CAVEATS = {
    "agent": "One run is one seed: another may do much better or worse. A study measures that.",
    "strategy": "If the rule was chosen or tuned on these bars, this flatters it.",
}
_COMPARISONS_SHOWN = 4  # the rest are folded away, so that the warnings stay in sight


def verdict_of(summary: Any, accounts: Accounts) -> Verdict:
    trades = max(summary.get("test", summary)["trades"], summary.get("orders", 0))
    return judge(
        accounts, trades, out_of_sample=summary.get("out_of_sample", True), who=trader_of(summary)
    )


def of_test(verdict: Verdict, test: Figures, who: str) -> Html:
    leads = verdict.leads
    rows = (_lead(BASELINES[key], lead, key in verdict.judged) for key, lead in leads.items())
    return card(
        verdict.headline,
        verdict.tone,
        tag(
            "p",
            f"{verdict.balance} That was from {test['start'][:10]} to {test['end'][:10]}. ",
            None if "ridge" in leads else "There were too few earlier bars to fit ridge. ",
            tag("strong", CAVEATS[who]),
        ),
        table(
            ("Against", "Its total return", f"The {who}'s lead", "95% interval", "Reading"), rows
        ),
    )


def _lead(name: str, lead: Lead, is_judged: bool) -> Sequence[Content]:
    figures = name, f"{lead.baseline:+.2%}", f"{lead.difference:+.2%}"
    if not is_judged:
        return *figures, "n/a", "not judged"
    side = "ahead" if lead.difference > 0 else "behind" if lead.difference < 0 else "level"
    reading = f"{side}, {'beyond' if lead.is_clear else 'within'} luck"
    tone = "unsure" if not lead.is_clear else "good" if lead.difference > 0 else "bad"
    interval = f"{lead.difference - lead.reach:+.2%} to {lead.difference + lead.reach:+.2%}"
    return *figures, interval, tag("b", reading, class_=tone)


def key_figures(summary: Any) -> Html:
    labels, columns, caption = test_table(summary)
    body = table(("", *columns), cells(labels, columns), "figures")
    return panel(f"The {trader_of(summary)} and the baselines", body, caption)


def of_study(study: StudySummary) -> Html:
    returns = study["total_return_comparisons"]
    ranked = sorted(verdicts(study), key=lambda each: each["verdict"] == "inconclusive")
    words = [tag("p", in_words(comparison)) for comparison in ranked]
    shown, rest = words[:_COMPARISONS_SHOWN], words[_COMPARISONS_SHOWN:]
    more = tag("details", tag("summary", f"{len(rest):,} more comparisons"), rest)

    earning = ahead = 0
    honest = [arm for arm in study["arms"] if not arm["leak"]]
    for arm in honest:
        if (total := arm["total_return"]) is not None and not arm["ruined"]:
            baselines = filter(
                None, (arm["flat"], arm["buy_and_hold"], arm["momentum"], arm["ridge"])
            )
            earning += total > 0
            ahead += all(total > baseline["total_return"] for baseline in baselines)
    profit = tag(
        "p",
        tag("strong", "To beat another arm is not to make money. "),
        "Arms with a leak are not counted here. " if honest != study["arms"] else None,
        "A ruined seed counts against its arm. " if any(arm["ruined"] for arm in honest) else None,
        f"On average over their seeds, {earning:,} of the {len(honest):,} arms made money "
        f"in the tests, and {ahead:,} made more than every baseline. Those counts "
        "make no allowance for luck.",
    )
    headline, tone = _study_headline(returns)
    if all(arm["trades"] == 0 for arm in study["arms"]):
        headline = f"No arm made a trade. {headline}"
    if honest != study["arms"]:
        headline, tone = f"LEAK: this study shows an arm the future. {headline}", "unsure"
    return card(headline, tone, shown, more if rest else None, profit)


def _study_headline(returns: Sequence[Comparison]) -> tuple[str, str]:
    reference, verdicts = returns[0]["reference"], [each["verdict"] for each in returns]
    if set(verdicts) == {"inconclusive"}:
        subject = returns[0]["arm"] if len(returns) == 1 else "any arm"
        return f"We cannot tell whether {subject} changes the total return.", "unsure"
    if len(returns) == 1:
        return f"{returns[0]['arm']} {verdicts[0]} the total return.", TONES[verdicts[0]]
    return (
        f"Against {reference}, the total return is higher in "
        f"{counted(verdicts.count('helps'), 'arm')}, lower in {verdicts.count('hurts'):,}, and "
        f"cannot be told apart in {verdicts.count('inconclusive'):,}."
    ), "unsure"


def card(headline: str, tone: str, *body: Content) -> Html:
    return tag("section", tag("h1", headline), body, id="verdict", class_=f"card {tone}")


def of_final(path: str, final: FinalSummary) -> Html:
    lead, warnings = tag("strong", f"There is also a final agent, {path}. "), final["warnings"]
    return tag(
        "section",
        tag("p", lead, untested(final, "on this page")),
        tag("ul", (tag("li", warning) for warning in warnings)) if warnings else None,
        id="final",
    )


def warning_list(warnings: Iterable[str]) -> Html | None:
    items = [tag("li", warning) for warning in warnings]
    if not items:
        return None
    return tag("section", tag("h2", "Warnings"), tag("ul", items), id="warnings", class_="card")
