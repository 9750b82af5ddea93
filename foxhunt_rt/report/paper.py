"""The page of a paper trader's record: what happened, beside what its agents' tests promised."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from foxhunt_rt.evaluation import drift
from foxhunt_rt.evaluation.expectation import Range, bars_to_tell
from foxhunt_rt.evaluation.figures import wins_of
from foxhunt_rt.evaluation.statistics import count, trading_days_a_year
from foxhunt_rt.evaluation.warnings import FEW_DAYS
from foxhunt_rt.formatting import amount, assignments, counted, minute
from foxhunt_rt.market.bars import Mask
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.resample import duration
from foxhunt_rt.market.times import iso
from foxhunt_rt.report import contributions, provenance, rows, trading, verdict
from foxhunt_rt.report.axes import Axis, Unit
from foxhunt_rt.report.charts import LOW, WIDE, Frame, chart
from foxhunt_rt.report.document import document, write
from foxhunt_rt.report.marks import Mark, band, line, stretches, uprights
from foxhunt_rt.report.markup import Content, Html, absent, pair, panel, table, tag
from foxhunt_rt.report.tested import Tested
from foxhunt_rt.results.record import Record

_HEADLINES = {
    "below": ("The profit is below the range that the tests led one to expect.", "bad"),
    "within": ("The profit is within the range that the tests led one to expect.", "unsure"),
    "above": ("The profit is above the range that the tests led one to expect.", "unsure"),
}
_INPUTS_SHOWN = 20


def write_record_report(
    folder: Path, record: Record, shifts: Sequence[drift.Shift] | None, warnings: Sequence[str]
) -> Path:
    latest, tables = record.agents[-1], record.tables
    subject = f"{duration(latest['bar_seconds'])} bars"
    subject += f" of {listing(tables.names, 5)}" if tables else ""
    doubts = [*drift.about(shifts), *warnings]
    if tables and len(tables.accounts.agent.time) > 1:
        body: Content = _record(record, Tested([tables], ()), shifts, doubts)
    else:
        nothing = tag("p", "A record begins with the bar after the agent's first decision.")
        body = (
            verdict.card("There is no record yet.", "unsure", nothing),
            verdict.warning_list(doubts),
        )
    settings = provenance.settings_panel(latest["config"], "Those of the latest agent.")
    return write(
        folder, document("Paper trading", subject, body, tag("h2", "What is run"), settings)
    )


def _record(
    record: Record, tested: Tested, shifts: Sequence[drift.Shift] | None, doubts: Sequence[str]
) -> Content:
    return (
        _verdict(record, tested),
        verdict.warning_list([*doubts, *_about_record(record, tested)]),
        _equity(record, tested),
        _trades(record, tested),
        trading.drawdown(tested),
        _agents(record, tested),
        _inputs(shifts),
        pair(_figures(record, tested), trading.kinds_of_cost(tested)),
        contributions.instruments(tested) or trading.price(tested),
        trading.exits(tested),
    )


def _verdict(record: Record, tested: Tested) -> Html:
    expected, capital = record.expectation, tested.capital
    profit, trades, (start, end) = expected.profit, expected.trades, map(iso, tested.time[[0, -1]])
    money = profit.actual[-1]
    made = (
        f"The account {'lost' if money < 0 else 'made'} {amount(abs(money))}, or "
        f"{money / capital:+.2%}, over {counted(len(tested.time), 'bar')} from {start[:10]} to "
        f"{end[:10]}, and closed {counted(int(trades.actual[-1]), 'trade')}."
    )
    if not expected.judged.any():
        return verdict.card(
            "There is no range to hold this record against.", "unsure", tag("p", made)
        )

    headline, tone = _HEADLINES[profit.side]
    caveat = (
        "To be within the range is no proof of an edge. "
        if profit.side == "within"
        else "Luck alone puts it outside on one day in twenty, and so often on some day. "
    )
    if expected.is_short:
        headline, tone = "It is too early to judge this record.", "unsure"
        caveat = f"That takes {FEW_DAYS} days of trading, and it has {expected.days:,}. "

    def row(name: str, values: Range, unit: float, form: str) -> list[Content]:
        actual, middle, low, high = (
            format(each[-1] / unit, form)
            for each in (values.actual, values.middle, values.low, values.high)
        )
        reading = f"{values.side}{' so far' * expected.is_short}"
        return [name, actual, middle, f"{low} to {high}", reading]

    return verdict.card(
        headline,
        tone,
        tag("p", made, " ", tag("strong", caveat), _patience(record)),
        table(
            ("", "Live", "Expected", "Range", "Reading"),
            (row("Total return", profit, capital, "+.2%"), row("Trades", trades, 1, ",.0f")),
        ),
    )


def _patience(record: Record) -> str | None:
    if not (tested := record.terms[-1].tested) or record.terms[-1].why_no_range:
        return None
    if bars := bars_to_tell(tested):
        return (
            f"At the pace of its tests, the agent's profit would take {counted(bars, 'bar')} to "
            "stand out from luck."
        )
    return "The agent's tests made no money, so none is expected of it."


def _about_record(record: Record, tested: Tested) -> Iterator[str]:
    if earlier := record.agents[0]["total_cash_pnl"]:
        yield (
            "The journal began after the account did. Its earlier profit of "
            f"{amount(earlier, '+')} is not in these figures."
        )
    bars, cash = tested.first.bars, tested.accounts.agent.cash
    if (late := record.late).any():
        made = _made(bars["cash_pnl"][bars["follows_late"]].sum(), late)
        yield (
            f"Decisions that were caught up too late to trade live {made}. That is in the figures."
        )
    for number, (agent, term) in enumerate(zip(record.agents, record.terms, strict=True), 1):
        who = f"Agent {number}" if record.agents[1:] else "The agent"
        seen = term.steps & ~term.is_unseen
        if (held := seen & record.held_over).any():
            yield (
                f"{who} had been trained on some of the bars that it took over, so it made no "
                f"decision there. The positions were held, and {_made(cash[held].sum(), held)}."
            )
        if (seen := seen & ~held).any():
            yield (
                f"{who} traded bars that are not out of sample, and "
                f"{_made(cash[seen].sum(), seen)}. That is in the figures, and flatters them. It "
                "is not judged."
            )
        if not term.tested or term.why_no_range:
            yield f"{who} has no range: {term.why_no_range}."
            continue
        if changed := {k: v for k, v in agent["trained_with"].items() if k != "capital"}:
            yield f"{who} has only a rough range, since it was tested with {assignments(changed)}."
        traded = np.unique(bars["symbol"][bars["agent"] == number - 1])
        if len(traded) not in (0, term.tested.instruments):
            yield (
                f"{who} has only a rough range, since it was tested on "
                f"{counted(term.tested.instruments, 'instrument')} and trades {len(traded):,}."
            )


def _made(cash: float, steps: Mask) -> str:
    return f"made {amount(cash, '+')} in {counted(count(steps), 'bar')}"


def _equity(record: Record, tested: Tested) -> Html:
    caption = f"The capital of {amount(tested.capital)}, plus the profit so far, after costs."
    if record.expectation.judged.any():
        caption += (
            " At any one bar, the range holds 19 in 20 of the accounts that earn and swing as the "
            "tests did. It allows for the luck of those tests too."
        )
    profit = record.expectation.profit
    return _against("Equity", record, tested, profit, tested.capital, "plain", WIDE, caption)


def _trades(record: Record, tested: Tested) -> Html:
    caption = "The trades that have closed so far."
    if record.expectation.judged.any():
        caption += (
            " The range is from half to twice the tests' pace, widened by the luck of a count."
        )
    return _against("Trades", record, tested, record.expectation.trades, 0, "whole", LOW, caption)


def _against(
    title: str,
    record: Record,
    tested: Tested,
    values: Range,
    start: float,
    unit: Unit,
    frame: Frame,
    caption: str,
) -> Html:
    bars, judged, marks = np.arange(len(tested.time)), record.expectation.judged, list[Mark]()
    if (late := record.late).any():
        marks.append(stretches(late, "unseen pale", "caught up too late to trade"))
    if judged.any():
        if not judged[1:].all():
            marks.append(stretches(~judged & (bars > 0), "seen pale", "not judged"))
        marks += [
            band(bars, start + values.low, start + values.high, "agent", "range of the tests"),
            line(bars, start + values.middle, "agent dashed faint", "expected"),
        ]
    if len(changes := np.flatnonzero(np.diff(record.deciders))):
        marks.append(uprights(changes, "exit dashed", "new agent"))
    marks.append(line(bars, start + values.actual, "agent bold", "live"))
    return panel(title, chart(title, marks, Axis.of_bars(tested.time), unit, frame), caption)


def _agents(record: Record, tested: Tested) -> Html:
    cash = tested.accounts.agent.cash

    def row(number: int) -> list[Content]:
        agent, term = record.agents[number], record.terms[number]
        digest, shown = agent["agent"].removeprefix("sha256:")[:8], term.tested
        return [
            f"{number + 1}: {digest}{', final' * agent['is_final']}",
            minute(agent["seen"][1]),
            minute(iso(tested.time[term.steps][0])) if term.steps.any() else "not yet",
            f"{count(term.steps):,}",
            amount(cash[term.steps].sum(), "+"),
            f"{shown.mean_return * shown.bars:+.2%} in {counted(shown.bars, 'bar')}"
            if shown
            else "n/a",
        ]

    head = (
        "Agent",
        "Trained up to (UTC)",
        "Traded from",
        "Bars",
        "Profit",
        "Its tests' summed return",
    )
    caption = "Each is held against its own tests."
    if any(agent["is_final"] for agent in record.agents):
        caption += " A final agent was never tested itself: its range is that of its run's folds."
    return panel("Agents", table(head, map(row, range(len(record.agents)))), caption)


def _inputs(shifts: Sequence[drift.Shift] | None) -> Html:
    title = "Inputs against training"
    if shifts is None:
        reason = f"It takes {drift.FEWEST_BARS} bars of this agent, and some 1,000 in training."
        return panel(title, absent(f"There are too few bars to say. {reason}"))
    caption = (
        f"Over about the last {drift.SPAN} bars, in the standard deviations of training. A slow "
        "input is allowed to stray further, since its bars say much the same."
    )
    if not shifts:
        return panel(title, absent("No input has drifted."), caption)
    cells = (
        (each.name, f"{each.mean:+.1f}", f"±{each.allowed:.1f}", f"{each.spread:.1f}")
        for each in shifts[:_INPUTS_SHOWN]
    )
    return panel(title, table(("Input", "Mean", "Allowed", "Spread"), cells), caption)


def _figures(record: Record, tested: Tested) -> Html:
    days_a_year = trading_days_a_year(tested.time, record.agents[0]["bar_seconds"])
    figures = {**tested.accounts.agent.earnings(days_a_year), **wins_of(tested.first.trades)}
    if len(tested.accounts.agent.days) < FEW_DAYS:
        figures["sharpe"] = None
    caption = (
        f"Open positions count at their last close. A Sharpe ratio needs {FEW_DAYS} days, and an "
        "annual return half a year. Parentheses hold 95% intervals."
    )
    return panel("Figures", table((), rows.cells(rows.LIVE, {"": figures}), "live"), caption)
