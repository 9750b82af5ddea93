"""An agent's signals at each bar of a feed: from the bar itself, or from the user's tables."""

import math
from collections.abc import Mapping
from zoneinfo import ZoneInfo

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars, Floats
from foxhunt_rt.market.load_signals import Lag, Needed, SignalSources, load_signals
from foxhunt_rt.market.notes import Notes
from foxhunt_rt.market.signals import span_of
from foxhunt_rt.market.signals_warnings import has_ended
from foxhunt_rt.workflows.paper.feed import Message, Sent
from foxhunt_rt.workflows.paper.warnings import Warnings


class Inputs:
    def __init__(
        self,
        needed: Needed,
        sources: SignalSources | None,
        lag: Lag | None,
        timezone: str | ZoneInfo | None,
    ) -> None:
        notes, self._needed, self._timezone = Notes(), needed, timezone
        tables = load_signals(sources, lag, timezone, None, needed, notes)
        self._tables, self.warnings = {signal.name: signal for signal in tables}, notes.warnings
        self.beside_bars = {
            name: None for name, lag in needed.items() if lag is None and name not in self._tables
        }

    def over(self, symbol: str, history: Bars) -> dict[str, Floats]:
        """At each of the history's closes."""
        _, closes = span_of(history, self._timezone)
        tabled = {name: table.at(symbol, closes) for name, table in self._tables.items()}
        return {**history.signals, **tabled}

    def check_beside(self, history: Bars) -> None:
        """Refuse bars to catch up on that lack what a feed would have had to send."""
        known = {*history.signals, *self._tables}
        if missing := [name for name in self._needed if name not in known]:
            raise InputError(
                f"To catch up, the agent needs the past values of {', '.join(missing)}. Give "
                "--signals."
            )

    def sent(self, message: Message) -> Sent:
        """The signals that came with a bar, which must be all that no table gives."""
        sent = {name: x for name in self._needed if (x := message.signal(name)) is not None}
        if missing := [name for name in self._needed if name not in {*sent, *self._tables}]:
            raise InputError(
                f"The agent needs the signal{'s' * (len(missing) > 1)} {', '.join(missing)}. Send "
                f'each with the bar, like "signals": {{"{missing[0]}": 1.5}}, or give --signals.'
            )
        return sent

    def known(
        self, sent: Sent, symbol: str, bar: Bars, latest: Mapping[str, float]
    ) -> dict[str, float]:
        """At the bar's close. `latest` is what was known at the one before."""
        _, close = span_of(bar, self._timezone)
        tabled = {name: table.at(symbol, close).item() for name, table in self._tables.items()}
        return {**latest, **{name: x for name, x in (tabled | sent).items() if not math.isnan(x)}}

    def doubts(self, sent: Sent, symbol: str, bar: Bars, known: Mapping[str, float]) -> Warnings:
        _, close = span_of(bar, self._timezone)
        tabled = (table for name, table in self._tables.items() if name not in sent)
        if ended := [table.name for table in tabled if has_ended(table, symbol, close.item())]:
            warning = (
                f"Bars came long after the last rows of {', '.join(ended)}, which are stale. Start "
                "again with newer --signals, or send the values with each bar."
            )
            yield "stale", warning
        if unknown := [name for name in self._needed if name not in known]:
            yield (
                "signals",
                f"Bars came with no value yet of {', '.join(unknown)}, which counted as average.",
            )
