"""Panels of what the agent did in its tests, and what that earned."""

import numpy as np

from foxhunt_rt.formatting import number
from foxhunt_rt.ops.constants import EXIT_REASONS
from foxhunt_rt.report.axes import Axis, Unit
from foxhunt_rt.report.charts import HALF, LOW, WIDE, Frame, chart
from foxhunt_rt.report.evidence import BASELINES, Evidence, Spread
from foxhunt_rt.report.marks import Mark, band, level, line, points, uprights
from foxhunt_rt.report.markup import Html, absent, panel, table, tag

MOST_TRADE_MARKS = 150


def equity(evidence: Evidence) -> Html:
    bars = np.arange(len(evidence.time))
    marks = [
        line(bars, returns.cumsum(), key, f"{BASELINES[key]} {returns.sum():+.2%}")
        for key, returns in evidence.baselines.items()
    ]
    who = "agent" if evidence.seeds == 1 else f"mean of {evidence.seeds:,} seeds"
    label = f"{who} {evidence.equity.mean[-1]:+.2%}"
    marks += [*_range(evidence.equity), line(bars, evidence.equity.mean, "agent bold", label)]
    caption = "The running sum of net returns, all at the same costs. " + (
        "Ridge is a linear model of the agent's features."
        if "ridge" in evidence.baselines
        else "There were too few earlier bars to fit ridge."
    )
    if evidence.borders:
        caption += " Buy-and-hold, like the others, starts and ends each fold flat."
    return _over_time("Net equity", evidence, marks, "percent", WIDE, caption)


def drawdown(evidence: Evidence) -> Html:
    bars, fall = np.arange(len(evidence.time)), evidence.drawdown
    marks = [*(_range(fall) or [band(bars, fall.mean, 0, "agent")]), line(bars, fall.mean, "agent")]
    caption = f"The fall from the highest equity so far. The deepest is {abs(fall.low.min()):.2%}"
    caption += "." if evidence.seeds == 1 else ", in the worst seed. The line is the seeds' mean."
    return _over_time("Drawdown", evidence, marks, "percent", LOW, caption)


def price(evidence: Evidence) -> Html:
    trades, close = evidence.first.trades, evidence.first.hindsight["close"].to_numpy()
    entries, exits = (
        evidence.time.searchsorted(trades[name].to_numpy("M8[ns]"))
        for name in ("entry_time", "exit_time")
    )
    shown = trades
    if len(trades) > MOST_TRADE_MARKS:
        _, firsts = np.unique(entries * MOST_TRADE_MARKS // len(close), return_index=True)
        shown, entries, exits = trades.iloc[firsts], entries[firsts], exits[firsts]
    long, paid = shown["side"].to_numpy(int) > 0, shown["entry_price"].to_numpy(float)
    marks = [line(np.arange(len(close)), close, "price", "close")]
    if len(trades):
        marks += [
            points(exits, shown["exit_price"].to_numpy(float), "exit", "exit", "speck"),
            points(entries[long], paid[long], "long", "long entry", "up"),
            points(entries[~long], paid[~long], "short", "short entry", "down"),
        ]
    if len(shown) < len(trades):
        caption = (
            f"Only {len(shown):,} of the {len(trades):,} trades are marked: the first in each of "
            f"{MOST_TRADE_MARKS} equal stretches."
        )
    else:
        caption = "Every trade is marked." if len(trades) else "There were no trades."
    if evidence.seeds > 1:
        caption += " This is the first seed alone."
    return _over_time("Price and trades", evidence, marks, "plain", WIDE, caption)


def exits(evidence: Evidence) -> Html:
    title, total = "Exits by reason", evidence.exits[:, 0].sum()
    if not total:
        return panel(title, absent("There were no trades."))
    largest = np.abs(evidence.exits[:, 2]).max() or 1.0
    decimals = max(4 - int(np.log10(largest)), 0)
    rows = (
        (
            reason,
            tag("span", class_="bar", style=f"width:{trades / total:.1%}"),
            f"{trades:,.0f}",
            number(wins / trades if trades else None, ".1%"),
            f"{pnl:+,.{decimals}f}",
        )
        for reason, (trades, wins, pnl) in zip(EXIT_REASONS, evidence.exits, strict=True)
    )
    caption = "Net of costs, with PnL in price points"
    caption += "." if evidence.seeds == 1 else f", summed over {evidence.seeds:,} seeds."
    return panel(title, table(("Reason", "Share", "Trades", "Won", "PnL"), rows, "exits"), caption)


def costs(evidence: Evidence) -> Html:
    title, even = "Cost sensitivity", evidence.break_even_bps
    if even is None:
        return panel(title, absent("There were no trades, so costs change nothing."))
    net = evidence.equity.mean[-1]
    paid = max(1e4 * (evidence.gross_return - net * evidence.seeds) / evidence.turnover, 0)
    span = [0, max(2 * paid, 1.5 * even, 1)]
    marks = [
        level(0, "flat"),
        line(span, evidence.net_return_at(span), "agent bold"),
        points(paid, net, "agent", f"charged: {paid:.2f} bps"),
    ]
    if even > 0:
        marks.append(points(even, 0, "unseen", f"break-even: {even:.2f} bps"))
    caption = "The net return of the same trades at other costs. " + (
        f"They break even at {even:.2f} bps."
        if even > 0
        else "They make no money even at no cost, so no cost breaks even."
    )
    x = Axis.around([span], title="all-in cost, in basis points of the value traded")
    return panel(title, chart(title, marks, x, "percent", HALF), caption)


def _range(spread: Spread) -> list[Mark]:
    bars = np.arange(len(spread.mean))
    marks = [band(bars, spread.low, spread.high, "agent", "lowest to highest seed")]
    return marks if spread.count > 1 else []


def _over_time(
    title: str, evidence: Evidence, marks: list[Mark], unit: Unit, frame: Frame, caption: str
) -> Html:
    if evidence.borders:
        marks = [uprights(evidence.borders, "border", "fold border"), *marks]
    return panel(title, chart(title, marks, Axis.of_bars(evidence.time), unit, frame), caption)
