"""Which bars a line of the feed gives to trade: itself or, with `--bar`, those that it ends."""

from dataclasses import dataclass, replace
from datetime import datetime

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.clocks import DAY, NANOSECONDS
from foxhunt_rt.market.timetable import Timetable
from foxhunt_rt.workflows.paper.building import Building
from foxhunt_rt.workflows.paper.clock import Clock, as_nanoseconds, seconds_between
from foxhunt_rt.workflows.paper.feed import Bar, Closed, Sent
from foxhunt_rt.workflows.paper.state import Track

Taken = tuple[Building | None, list[Closed]]

_DAY_SECONDS = DAY // NANOSECONDS


@dataclass(frozen=True)
class Arrival:
    """What a line says. Its stamp has two `instants` in an hour that the clocks repeat."""

    stamp: datetime
    instants: list[datetime]
    values: dict[str, float]
    signals: Sent
    rolls: bool

    def closing(self, bar: Bar, before: Bar | None, pays_stated: bool) -> Closed:
        if not before:
            return Closed(bar, 1, self.signals)
        return bar.after(before, self.signals, pays_stated, self.rolls)


def take(track: Track, clock: Clock, sent: Arrival) -> Taken | None:
    """What is still being built, and the bars that are now closed. None for the last line again."""
    if clock.builds:
        return _take_part(track, clock, sent)
    readings = [_bar(clock, sent.stamp, at, clock.bar_seconds, sent.values) for at in sent.instants]
    if not (last := track.bar):
        return None, [sent.closing(readings[0], None, track.pays_stated)]
    if track.step and any(map(last.is_repeated_by, readings)):
        return None
    # Of the two passes of an hour that the clocks repeat, the nearer to the bar now due.
    bar = min(readings, key=lambda reading: abs(reading.time - last.time - clock.length))
    clock.check_later(bar.time, last.time)
    clock.check_in_step(bar.time, last.time, track.pace["seconds"])
    return None, [sent.closing(bar, last, track.pays_stated)]


def rolled(track: Track, contract: str, day: str) -> dict[str, str]:
    """The contract that is held after a line, and the day on which it was rolled into."""
    held = track.contract.get("symbol")
    if not contract or contract == held:
        return track.contract
    if held and track.contract["since"] == day:
        raise InputError(
            f"The bar is of {contract}, and was left out: {held} has been held since earlier "
            "today. Send one contract at a time."
        )
    return {"symbol": contract, "since": day if held else ""}


def _take_part(track: Track, clock: Clock, sent: Arrival) -> Taken | None:
    building = track.building or _begun(track, clock)
    last, readings = building.line, [Bar(at, sent.values) for at in sent.instants]
    if last in readings:
        return None
    line = next((each for each in readings if not last or each.time > last.time), readings[-1])
    if last:
        clock.check_later(line.time, last.time)
        building = building.having_stepped(seconds_between(last.time, line.time))
    elif track.bar:
        clock.check_later(line.time, track.bar.time)

    part = sent.closing(line, last or track.bar, track.pays_stated)
    # Until their size is known, lines are placed as seconds or, where they make weeks, as days.
    known = building.line_seconds
    seconds = known or (_DAY_SECONDS if clock.bar_seconds > _DAY_SECONDS else 1)
    part = part._replace(bar=_bar(clock, sent.stamp, line.time, seconds, part.bar.values))
    part, closed = building.settled(part), list[Closed]()
    building = replace(building, line=line, owed=(0.0, 1.0))
    if seconds < _DAY_SECONDS and not building.timetable.holds(as_nanoseconds(part.bar.time)):
        owed = part.bar.values["adjustment"], part.payout
        return replace(building, is_answered=False, owed=owed), closed
    if building.bar and building.time_of(part.bar.time) > building.bar.bar.time:
        closed.append(building.bar)  # whose last line never came
        building = replace(building, bar=None)

    traded = closed[-1].bar if closed else track.bar
    is_whole = building.has_whole_lines and not building.bar
    if traded and (part.bar.time if is_whole else building.time_of(part.bar.time)) <= traded.time:
        if part.payout != 1 or part.bar.values["adjustment"]:
            raise InputError(
                f"The bar of {traded.time.isoformat()} has been taken already. Send this line's "
                "adjustment or dividend with one of a later bar."
            )
        return replace(building, is_answered=False, late=building.late + 1), closed
    if is_whole:
        return replace(building, is_answered=True), [*closed, part]

    building = building.plus(part)
    if (known or clock.stamped_at_end) and building.is_ended_by(part.bar.time, seconds):
        assert building.bar
        closed.append(building.bar)
        building = replace(building, bar=None)
    return replace(building, is_answered=bool(closed)), closed


def _begun(track: Track, clock: Clock) -> Building:
    """A state that has been trading whole bars goes on doing so, until its lines show otherwise."""
    return Building(
        Timetable(clock.bar_seconds, clock.cut.session), clock.bar_seconds if track.step else 0
    )


def _bar(
    clock: Clock, stamp: datetime, instant: datetime, seconds: int, values: dict[str, float]
) -> Bar:
    time, lead = clock.dated(stamp, instant, seconds)
    return Bar(time, ({"lead_seconds": lead} if lead else {}) | values)
