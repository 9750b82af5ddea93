"""What a paper trader has to know before believing the answers. Each warning has a kind."""

import math
from collections.abc import Collection, Iterator
from datetime import datetime

import numpy as np

from foxhunt_rt.agent import reuse
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.warnings import about_inputs
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.payouts import is_split
from foxhunt_rt.market.sessions import SLOT_SECONDS
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.paper.building import Building
from foxhunt_rt.workflows.paper.clock import Clock
from foxhunt_rt.workflows.paper.feed import Bar, Closed
from foxhunt_rt.workflows.paper.splits import split_in
from foxhunt_rt.workflows.paper.state import State, Track

Warnings = Iterator[tuple[str, str]]

_OWN = (
    "new",
    "jump",
    "hole",
    "size",
    "adjustment",
    "split",
    "shares",
    "late",
    "roll",
    "funding",
    "early",
    "sunk",
)
_BOTH_SEASONS = np.timedelta64(250, "D")
_SLOW_RUN = 10  # equal steps, each longer than a bar; a thin market's steps vary

# A jump must be both large, as the logarithm of a ratio of prices, and unusual, in sigmas.
_SPLIT = 0.2
_ROLL = 0.005  # between bars that the market did not pause between
_UNUSUAL = 15


def of_instrument(name: str, state: State, found: dict[str, str]) -> dict[str, str]:
    """In a portfolio, those about one instrument's bars say which, and are kept for each."""
    if len(state.tracks) == 1:
        return found
    if name not in state.tracks:
        found["new"] = (
            "It was not among the instruments, and starts with no history. Check its name."
        )
    return dict(
        (f"{kind} of {name}", f"{name}: {warning}") if kind in _OWN else (kind, warning)
        for kind, warning in found.items()
    )


def about_source(checkpoint: Checkpoint, config: Config, universe: Universe) -> Warnings:
    """`universe` is the history or, without one, the first bar."""
    for number, warning in enumerate(about_inputs(universe, config)):
        yield f"input {number}", warning
    for warning in reuse.about_order_flow(checkpoint, universe.first):
        yield "order flow", warning


def about_warm_up(checkpoint: Checkpoint, history: Universe | None) -> Warnings:
    earlier = history.time if history else np.empty(0, "M8[ns]")
    for warning in reuse.about_warm_up(
        checkpoint, earlier, "Start a new state with more --history"
    ):
        yield "warm-up", warning


def about_foresight(checkpoint: Checkpoint, time: datetime, took_over: bool) -> Warnings:
    """For a bar whose future the agent has seen."""
    if took_over:
        warning = (
            f"The new agent was trained on bars up to {checkpoint.seen[1]}, so it made no decision "
            "before then, and the positions were held as they stood."
        )
        yield "held", warning
    else:
        for warning in reuse.about_span(
            checkpoint, time, time, "Start a new state with bars after"
        ):
            yield "seen", warning


def about_bar(closed: Closed, pays_stated: bool) -> Warnings:
    bar = closed.bar
    if bar.is_narrow:
        yield "narrow", "Some bars' high or low was widened to contain the open and close."
    if bar.values["low"] <= 0:
        warning = (
            f"The bar of {bar.time.isoformat()} has a price of zero or below, and was traded as it "
            "is. Returns mean little near zero, so judge by the money."
        )
        yield "sunk", warning
    if is_split(closed.payout) and split_in(closed.payout) == 1:
        warning = (
            f"The bar of {bar.time.isoformat()} has a payout that divides the price by "
            f"{closed.payout:.6g}, which is no usual split. It was paid as cash, and quantities "
            "stay as they were. If it was a split, trade to the order's position."
        )
        yield "split", warning
    if bar.values.get("dividend") and not pays_stated:
        warning = (
            "The feed's dividends were not paid, as the history's were not. If its closes are as "
            "traded, start a new state with a history whose closes are too."
        )
        yield "dividend", warning


def about_split(track: Track, ratio: float, is_sized: bool) -> Warnings:
    """`track` is as the first bar in the new shares left it."""
    if track.bar and ratio != 1:
        warning = (
            f"After a split, each share is {ratio:.6g} from the bar of "
            f"{track.bar.time.isoformat()} on. The position, its brackets and the orders are in "
            "the new shares."
        )
        unit = f" A unit keeps its worth, so it is now {track.shares:.6g} shares."
        yield "shares", warning + unit * (not is_sized)


def about_early_close(track: Track) -> Warnings:
    """`track` is as it stood at the close of a session's last bar."""
    if track.bar and track.step and track.held and track.held["quantity"]:
        outcome = (
            "was halted, so its position stayed open"
            if track.step.conditions["is_shut"]
            else "came before the close. Its position counts as closed then, as in a backtest, "
            "though only the next bar showed that. On a short day, close a real one yourself"
        )
        yield "early", f"A session's last bar, of {track.bar.time.isoformat()}, {outcome}."


def about_roll(old: str, new: str, stamp: datetime) -> Warnings:
    warning = (
        f"The feed went from {old} to {new} at {stamp.isoformat()}. That was taken as a roll, "
        "whose gap is the new open less the old close. Send an adjustment to give the true gap."
    )
    yield "roll", warning


def about_session(building: Building | None, history: Bars, clock: Clock) -> Warnings:
    """A history that spans no clock change cannot show whether the session follows one."""
    session = building and building.timetable.session
    is_short = history.time[-1] - history.time[0] < _BOTH_SEASONS
    if (
        session
        and not session.is_given
        and session.zone == "UTC"
        and clock.assumes_utc
        and is_short
    ):
        warning = (
            f"Bars are built from {session} all year. If the exchange changes its clocks, start "
            "a new state with its --timezone."
        )
        yield "session", warning


def about_building(track: Track, building: Building | None) -> Warnings:
    if not building:
        return
    if building.late > (track.building.late if track.building else 0):
        warning = (
            "Lines came after their bar had been traded, and were left out, so that bar was not "
            "whole. Send lines of one size, that of the history's rows, in order of time."
        )
        yield "late", warning
    is_first, timetable = not (track.bar or track.building), building.timetable
    if is_first and not timetable.session and SLOT_SECONDS % timetable.seconds:
        warning = (
            "Bars are built from midnight UTC, since there is no history to show a session. If "
            "the market has one, start a new state with --history."
        )
        yield "session", warning


def about_message(
    stamp: datetime, clock: Clock, offered: Collection[str], taken: Collection[str]
) -> Warnings:
    """`offered` is what the feed sent besides prices."""
    if clock.assumes_utc and not stamp.tzinfo:
        warning = (
            "The feed's times have no time zone, and were taken as UTC. If they are not, start a "
            "new state with --timezone."
        )
        yield "zone", warning
    if "volume" not in offered:
        yield "volume", "The feed has no volume, so it was taken as zero."
    if unused := [name for name in offered if name not in taken]:
        yield "unused", f"Earlier bars had no {', '.join(unused)}, so the feed's is left out."


def about_step(last: Bar, bar: Bar, sigma: float, equal_steps: int, clock: Clock) -> Warnings:
    """What is legal from one bar to the next, but more often a fault of the feed."""
    when, step = f"The bar of {bar.time.isoformat()}", bar.time - last.time
    if _jumps(last, bar, sigma, unbroken=step < 2 * clock.length):
        warning = (
            f"{when} has a jump that looks like an unadjusted split, an unmarked futures roll, a "
            "bad tick or another instrument. It counts as profit or loss. Give a roll's first bar "
            "its adjustment."
        )
        yield "jump", warning
    if step > clock.longest_pause:
        warning = (
            f"{when} follows a hole of more than a week. Features and any position pass over it "
            "as if it were one bar. Send the bars that were missed before the new ones."
        )
        yield "hole", warning
    if equal_steps == _SLOW_RUN and step > 1.5 * clock.length:
        warning = (
            f"Bars keep coming {step.total_seconds():.0f} seconds apart, and the agent was trained "
            f"on {clock.bar_seconds}-second bars. If they are longer, its decisions mean nothing."
        )
        yield "size", warning
    if last.values["adjustment"] and bar.values["adjustment"]:
        warning = (
            "Consecutive bars have an adjustment. It must be the price gap on the first bar after "
            "a futures roll, and zero elsewhere: not a factor or a running total."
        )
        yield "adjustment", warning


def _jumps(last: Bar, bar: Bar, sigma: float, unbroken: bool) -> bool:
    before = last.values["close"] + bar.values["adjustment"]
    if min(before, bar.values["low"]) <= 0:  # which has a warning of its own
        return False
    gap, *others = (
        abs(math.log(bar.values[name] / before)) for name in ("open", "high", "low", "close")
    )
    unusual = _UNUSUAL * sigma
    return max(gap, *others) > max(_SPLIT, unusual) or (unbroken and gap > max(_ROLL, unusual))
