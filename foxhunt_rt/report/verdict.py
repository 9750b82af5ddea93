"""The result in plain words, and what a reader has to know before believing it."""

from collections.abc import Mapping, Sequence

from foxhunt_rt.evaluation import warnings
from foxhunt_rt.evaluation.figures import Figures
from foxhunt_rt.evaluation.intervals import Lead, count_blocks, lead_over
from foxhunt_rt.evaluation.statistics import count_days
from foxhunt_rt.evaluation.study.summary import Comparison, in_words
from foxhunt_rt.formatting import counted, number
from foxhunt_rt.report.evidence import BASELINES, Evidence
from foxhunt_rt.report.markup import Content, Html, table, tag
from foxhunt_rt.results.summary import StudySummary

TONES = {"helps": "good", "hurts": "bad", "inconclusive": "unsure"}
_COMPARISONS_SHOWN = 4  # the rest are folded away, so that the warnings stay in sight


def of_test(evidence: Evidence, figures: Figures, *, out_of_sample: bool) -> Html:
    """Of a run or a backtest."""
    net, trades, returns = (
        figures["net_return"],
        figures["trades"],
        evidence.first.bars["net_return"].to_numpy(),
    )
    blocks, baselines = count_blocks(count_days(evidence.time), len(returns)), evidence.baselines
    against = {key: lead_over(baselines[key], returns, blocks, len(baselines)) for key in baselines}
    result = "made money" if net > 0 else "lost money" if net < 0 else "broke even"
    if evidence.config["cost_bps"] == evidence.config["cost_per_unit"] == 0:
        result += " with no costs charged"

    tone, is_judged = "unsure", False
    if not trades:
        headline = "The agent made no trades, so the test neither made nor lost money."
    elif not out_of_sample:
        headline = f"The backtest {result}, but it is not out of sample and shows nothing."
    elif trades < warnings.FEW_TRADES:
        headline = f"The test {result}, on too few trades to tell skill from luck."
    else:
        (headline, tone), is_judged = _judged(f"The test {result}", against), True

    rows = (_lead(BASELINES[key], lead, is_judged) for key, lead in against.items())
    return _card(
        headline,
        tone,
        tag(
            "p",
            f"Its net return was {net:+.2%}, over {counted(figures['bars'], 'bar')} from "
            f"{figures['start'][:10]} to {figures['end'][:10]}. ",
            None if "ridge" in against else "There were too few earlier bars to fit ridge. ",
            tag("strong", "One run is one seed: "),
            "another may do much better or worse, and only a study measures that.",
        ),
        table(("Against", "Its net return", "The agent's lead", "95% interval", "Reading"), rows),
    )


def _judged(result: str, against: Mapping[str, Lead]) -> tuple[str, str]:
    if not against["flat"].is_clear:
        return f"{result}, but that cannot be told from luck.", "unsure"
    clear = f"{result}, more than luck would explain."
    if against["flat"].difference < 0:
        return clear, "bad"
    if better := [BASELINES[key] for key, lead in against.items() if lead.difference < 0]:
        return f"{clear} But {' and '.join(better)} made more.", "unsure"
    if close := [BASELINES[key] for key, lead in against.items() if not lead.is_clear]:
        return f"{clear} But its lead over {' and '.join(close)} could be luck.", "unsure"
    return f"{clear} It beat every baseline.", "good"


def _lead(name: str, lead: Lead, is_judged: bool) -> Sequence[Content]:
    figures = name, f"{lead.baseline:+.2%}", f"{lead.difference:+.2%}"
    if not is_judged:
        return *figures, "n/a", "not judged"
    side = "ahead" if lead.difference > 0 else "behind" if lead.difference < 0 else "level"
    reading = f"{side}, {'beyond' if lead.is_clear else 'within'} luck"
    tone = "unsure" if not lead.is_clear else "good" if lead.difference > 0 else "bad"
    interval = f"{lead.difference - lead.reach:+.2%} to {lead.difference + lead.reach:+.2%}"
    return *figures, interval, tag("b", reading, class_=tone)


def key_figures(evidence: Evidence, figures: Figures) -> Html:
    shown = {
        "Sharpe ratio": number(figures["sharpe"], "+.2f"),
        "Max drawdown": f"{figures['max_drawdown']:.2%}",
        "Trades": f"{figures['trades']:,}",
        "Win rate, net": number(figures["win_rate"], ".1%"),
        "aux_dir_acc": number(figures["aux_dir_acc"], ".1%"),
        "Break-even, bps": number(evidence.break_even_bps, "+.2f"),
    }
    return tag("dl", (tag("div", tag("dt", name), tag("dd", shown[name])) for name in shown))


def of_study(study: StudySummary) -> Html:
    ranked = sorted(study["comparisons"], key=lambda each: each["verdict"] == "inconclusive")
    words = [tag("p", in_words(comparison)) for comparison in ranked]
    shown, rest = words[:_COMPARISONS_SHOWN], words[_COMPARISONS_SHOWN:]
    more = tag("details", tag("summary", f"{len(rest):,} more comparisons"), rest)

    earning = ahead = 0
    honest = [arm for arm in study["arms"] if not arm["leak"]]
    for arm in honest:
        if (net := arm["net_return"]) is not None:
            earning += net > 0
            ahead += all(net > other for other in arm["baselines"].values() if other is not None)
    profit = tag(
        "p",
        tag("strong", "To beat another arm is not to make money. "),
        "Arms with a leak are not counted here. " if honest != study["arms"] else None,
        f"On average over their seeds, {earning:,} of the {len(honest):,} arms made money "
        f"in the tests, and {ahead:,} made more than flat, buy-and-hold and ridge. Those counts "
        "make no allowance for luck.",
    )
    returns = [each for each in study["comparisons"] if each["metric"] == "net_return"]
    headline, tone = _study_headline(returns)
    if all(arm["trades"] == 0 for arm in study["arms"]):
        headline = f"No arm made a trade. {headline}"
    if honest != study["arms"]:
        headline, tone = f"LEAK: this study shows an arm the future. {headline}", "unsure"
    return _card(headline, tone, shown, more if rest else None, profit)


def _study_headline(returns: Sequence[Comparison]) -> tuple[str, str]:
    reference, verdicts = returns[0]["reference"], [each["verdict"] for each in returns]
    if set(verdicts) == {"inconclusive"}:
        subject = returns[0]["arm"] if len(returns) == 1 else "any arm"
        return f"We cannot tell whether {subject} changes the net return.", "unsure"
    if len(returns) == 1:
        return f"{returns[0]['arm']} {verdicts[0]} the net return.", TONES[verdicts[0]]
    return (
        f"Against {reference}, the net return is higher in "
        f"{counted(verdicts.count('helps'), 'arm')}, lower in {verdicts.count('hurts'):,}, and "
        f"cannot be told apart in {verdicts.count('inconclusive'):,}."
    ), "unsure"


def _card(headline: str, tone: str, *body: Content) -> Html:
    return tag("section", tag("h1", headline), body, id="verdict", class_=f"card {tone}")


def warning_list(recorded: Sequence[str], memorised: Mapping[str, str | None]) -> Html | None:
    """`memorised` has what shows memorisation, if anything does, under each agent's title."""
    found = [
        f"{who} does far better in-fold than out of sample, which is the mark of memorisation. "
        f"{signs} Judge by the test alone."
        for who, signs in memorised.items()
        if signs
    ]
    items = [tag("li", warning) for warning in (*found, *recorded)]
    if not items:
        return None
    return tag("section", tag("h2", "Warnings"), tag("ul", items), id="warnings", class_="card")
