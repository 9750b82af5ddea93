"""An agent's bars from a feed's shorter lines, on the timetable that `--bar` gives a file.

A bar is traded with the line that ends it. That takes the lines' size, which only their steps show,
so until it is known, or if that line never comes, the bar waits for a line of a later one.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import asdict, dataclass, field, replace
from datetime import datetime
from math import isnan
from typing import Any, Self

import numpy as np

from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.clocks import DAY, NANOSECONDS
from foxhunt_rt.market.readers.series.steps import SHORTEST_STEP
from foxhunt_rt.market.resample import combined, likeliest_zone
from foxhunt_rt.market.sessions import Session
from foxhunt_rt.market.timetable import Timetable
from foxhunt_rt.workflows.paper.clock import Clock, as_datetime, as_nanoseconds
from foxhunt_rt.workflows.paper.feed import Bar, Closed, as_one

_USUAL_BARS = 50
_STEPS_KEPT = 8
_STEPS_TO_TRUST = 2  # of one length
_STEPS_TO_OVERRULE = 20  # the history, since a thin market has long steps by chance


@dataclass(frozen=True)
class Building:
    """One instrument's.

    Attributes:
        shown: The seconds in a line, as the history had them, or 0.
        whole_volume: From which a line looks more like a whole bar than like one of those.
        steps: How often each number of seconds has passed from one line to the next.
        line: The last one, with its time as it was stamped.
        bar: What the lines since the last traded bar add up to.
        is_answered: Whether the last line made a bar be traded.
        late: How many lines were left out, since their bars had been traded.
        owed: The adjustment and the payout of lines that were part of no bar, for the next.
    """

    timetable: Timetable
    shown: int = 0
    whole_volume: float = 0.0
    steps: dict[str, int] = field(default_factory=dict)
    line: Bar | None = None
    bar: Closed | None = None
    is_answered: bool = False
    late: int = 0
    owed: Sequence[float] = (0.0, 1.0)

    @classmethod
    def after(cls, history: Bars, clock: Clock) -> Self:
        """If the history ends partway through its last bar, that is the one being built."""
        time, seconds, origin = history.time.view(np.int64), history.bar_seconds, history.origin
        zone = likeliest_zone(history) if clock.assumes_utc else clock.zone
        timetable = origin.timetable or clock.cut.timetable(seconds, time, seconds, zone)
        if clock.cut.session and seconds * NANOSECONDS >= DAY:  # whose lines may yet be shorter
            timetable = replace(timetable, session=clock.cut.session)
        if not origin.last_part:  # ticks show no size
            return cls(timetable, 0 if origin.timetable else seconds)
        start, shown = np.array(origin.last_part[:1]), origin.last_part[1]
        if timetable.times(start) != time[-1] or timetable.left(start) <= shown * NANOSECONDS:
            usual = np.median(history.volume[-_USUAL_BARS:])
            return cls(timetable, shown, float(usual * np.sqrt(shown / seconds)))
        bar = Bar.last_of(history)
        lead = int(bar.values.get("lead_seconds", 0)) if shown * NANOSECONDS >= DAY else 0
        stamp = start + (clock.stamped_at_end * shown - lead) * NANOSECONDS
        signals = {name: float(cells[-1]) for name, cells in history.signals.items()}
        line = replace(bar, time=as_datetime(stamp))
        return cls(timetable, shown, line=line, bar=Closed(bar, 1, signals))

    @property
    def line_seconds(self) -> int:
        """0 while it is not known."""
        steps = sorted((-count, int(seconds)) for seconds, count in self.steps.items())
        shortest = min((seconds for _, seconds in steps), default=self.shown)
        is_whole = shortest >= SHORTEST_STEP * self.timetable.seconds
        enough = _STEPS_TO_OVERRULE if self.shown and not is_whole else _STEPS_TO_TRUST
        if steps and -steps[0][0] >= enough:
            return steps[0][1]
        return shortest if shortest < SHORTEST_STEP * self.shown else self.shown

    @property
    def has_whole_lines(self) -> bool:
        return self.line_seconds >= SHORTEST_STEP * self.timetable.seconds

    @property
    def may_be_whole(self) -> bool:
        """Whether the bar that waits has all its lines, by the look of the feed so far."""
        if not (self.bar and self.line):
            return False
        if self.steps:
            return min(map(int, self.steps)) >= SHORTEST_STEP * self.timetable.seconds
        is_first = self.line.time == self.bar.bar.time
        return bool(self.shown) and is_first and self.line.values["volume"] >= self.whole_volume

    def having_stepped(self, seconds: int) -> Self:
        counts = Counter(self.steps) + Counter([str(seconds)])
        if len(counts) > _STEPS_KEPT:
            del counts[min(self.steps, key=counts.__getitem__)]
        return replace(self, steps=dict(counts))

    def time_of(self, instant: datetime) -> datetime:
        """That of the bar that holds it."""
        return as_datetime(self.timetable.times(as_nanoseconds(instant)))

    def is_ended_by(self, start: datetime, seconds: int) -> bool:
        return bool(self.timetable.left(as_nanoseconds(start)) <= seconds * NANOSECONDS)

    def settled(self, line: Closed) -> Closed:
        """With what is owed."""
        (gap, payout), values = self.owed, line.bar.values
        bar = replace(line.bar, values=values | {"adjustment": values["adjustment"] + gap})
        return Closed(bar, line.payout * payout, line.signals)

    def plus(self, line: Closed) -> Self:
        """With a line of the bar being built, or the first of a new one."""
        parts = [self.bar, line] if self.bar else [line]
        # Each at the line's time, since a day's own stamp may lie in the day before.
        bars = as_one(
            [replace(part.bar, time=line.bar.time) for part in parts], self.line_seconds or 1
        )
        bar = Bar.last_of(combined(bars, self.timetable))
        earlier = self.bar.signals if self.bar else {}
        news = {name: x for name, x in line.signals.items() if name not in earlier or not isnan(x)}
        payout = line.payout * (self.bar.payout if self.bar else 1)
        return replace(self, bar=Closed(bar, payout, earlier | news))

    def to_json(self) -> dict[str, Any]:
        bar = self.bar and self.bar._asdict() | {"bar": self.bar.bar.to_json()}
        return asdict(self) | {"line": self.line and self.line.to_json(), "bar": bar}

    @classmethod
    def from_json(cls, stored: dict[str, Any]) -> Self:
        timetable, line, bar = stored["timetable"], stored["line"], stored["bar"]
        session = timetable["session"] and Session(**timetable["session"])
        parts: dict[str, Any] = {
            "timetable": Timetable(**timetable | {"session": session}),
            "line": line and Bar.from_json(line),
            "bar": bar and Closed(**bar | {"bar": Bar.from_json(bar["bar"])}),
        }
        return cls(**stored | parts)
