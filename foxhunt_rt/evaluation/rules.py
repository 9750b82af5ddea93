"""Where a rule of the market does nothing to these bars, or not what its user may think."""

from collections.abc import Iterator

import numpy as np

from foxhunt_rt.agent.rules import venue_of
from foxhunt_rt.config import Config, terms_of
from foxhunt_rt.market.bars import Bars, Mask
from foxhunt_rt.market.clocks import DAY, NANOSECONDS, Nanoseconds
from foxhunt_rt.market.conditions import Venue
from foxhunt_rt.market.notes import grouped, listing, utc
from foxhunt_rt.market.reloading import had_no_zone
from foxhunt_rt.market.rolls import roll_bars
from foxhunt_rt.market.sessions import Session
from foxhunt_rt.market.signals import span_of
from foxhunt_rt.market.universe import Universe


def about_rules(universe: Universe, config: Config) -> Iterator[str]:
    names, venue = universe.names, venue_of(config)
    is_daily = universe.first.bar_seconds * NANOSECONDS >= DAY
    # A feed's first bar, or a few hours of them, show neither rolls nor a session.
    histories = {
        name: bars
        for name, bars in universe.instruments.items()
        if bars.time[-1] - bars.time[0] > np.timedelta64(12, "h")
    }
    if (session := venue.session) and not is_daily:
        yield from grouped(
            {name: [*_about_session(bars, session, venue)] for name, bars in histories.items()}
        )
    if is_daily and session and not config.flat_at_close:
        yield "The bars are of whole days, so the session stopped no order."
    if config.daily_loss_limit and is_daily:
        yield "The bars are of whole days, so daily_loss_limit did nothing."
    elif config.daily_loss_limit and len(names) > 1 and config.sizing != "risk":
        yield (
            "Positions are in units, so each instrument has the daily_loss_limit to itself. With "
            "sizing=risk it is the whole book's."
        )
    if config.roll_cost and histories and not any(roll_bars(x).any() for x in histories.values()):
        yield (
            "The data shows no futures roll, so roll_cost did nothing. A series that was adjusted "
            "already hides its rolls: give the contracts, or an adjustment column."
        )
    terms = (terms_of(config, names, term) for term in ("slippage_ticks", "tick_size"))
    if bare := [
        name for name, ticks, size in zip(names, *terms, strict=True) if ticks and not size
    ]:
        yield f"There is no slippage on {listing(bare, 12)}, for want of a tick_size."
    if (rate := max(terms_of(config, names, "borrow_rate"))) >= 1:
        yield f"borrow_rate={rate:g} is {rate:.0%} a year. For {rate:g}%, write {rate / 100:g}."


def _about_session(bars: Bars, session: Session, venue: Venue) -> Iterator[str]:
    time, seconds = bars.time.view(np.int64), bars.bar_seconds
    if had_no_zone(bars) and session.zone != "UTC":
        yield (
            "The bars' times were taken as UTC, and the session's are not. If the bars follow its "
            f"clock too, the wrong ones were traded: pass --timezone {session.zone}."
        )
    if not (is_open := session.is_open(time)).any():
        yield "No bar starts inside the session, so no order was filled. Check its hours and zone."
    straddles = session.stretch(time)[1] < span_of(bars)[1]
    for bars_that, effect, which in (
        ("start before the session's open and run into it", "No order fills in one", ~is_open),
        ("run on past the session's close", "An exit may come after it", is_open & ~is_open.all()),
    ):
        if (found := straddles & which).any():
            yield (
                f"Bars that {bars_that}: {_count(found, time)}. {effect}. Give shorter bars, and "
                "--bar to make these, with the session set for the whole command."
            )
    if venue.flat_at_close:
        early = venue.last_bars(time, seconds) & venue.fills_again_today(time, seconds)
        if early.any():
            yield (
                f"Sessions whose bars end before the close: {_count(early, time)}. Positions were "
                "closed in the last bar, which is fair on a short day, and foresight if trading "
                "stopped without notice."
            )
        known = venue.subject(bars).conditions
        if (stuck := known["is_last"] & known["is_shut"]).any():
            yield (
                f"Sessions whose last bar has no trade: {_count(stuck, time)}. Any position stayed "
                "open overnight."
            )


def _count(found: Mask, time: Nanoseconds) -> str:
    return f"{found.sum():,}, first at {utc(time[found.argmax()])}"
