"""Funding for a feed, from tables that may grow while it runs."""

import os
from collections.abc import Sequence
from pathlib import Path
from zoneinfo import ZoneInfo

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.clocks import NANOSECONDS
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.funding import about_rates, next_due, with_funding
from foxhunt_rt.market.load_funding import FundingSources, listed, load_funding, owners_of
from foxhunt_rt.market.notes import utc
from foxhunt_rt.market.readers.reading import Reading
from foxhunt_rt.market.signals import span_of


class Funding:
    def __init__(self, sources: FundingSources, timezone: str | ZoneInfo | None) -> None:
        self._sources, self._timezone = sources, timezone
        self._read()

    def on(
        self, bar: Bars, name: str, names: Sequence[str], rolling: Rolling
    ) -> tuple[Bars, dict[str, str]]:
        """The bar with all that has fallen due since the last one ended, and any warning."""
        doubts = []
        try:
            if self._modified() != self._read_at:
                self._read()
        except (InputError, OSError) as problem:
            doubts.append(
                f"--funding could not be read again, so its old rates were kept. {problem}"
            )
        start, end = span_of(bar)
        (since,) = rolling.previous("end", end / NANOSECONDS, start[0] / NANOSECONDS)
        if (owner := owners_of(self._rates, names).get(name)) is None:
            return bar, {"funding": f"No funding is paid on {name}: --funding has no rates of it."}
        doubts += about_rates(rates := self._rates[owner])
        if next_due(rates) < end:
            doubts.append(
                f"Bars came after the funding rates ended, at {utc(rates.time[-1])}, and paid "
                "none. Add each new rate to its file before its bar comes."
            )
        paying = with_funding(bar, rates, round(since) * NANOSECONDS)
        return paying, {"funding": " ".join(doubts)} if doubts else {}

    def _read(self) -> None:
        modified, reading = self._modified(), Reading.of(self._timezone, None)
        self._rates = load_funding(self._sources, reading)
        self._read_at, self.warnings = modified, reading.notes.warnings

    def _modified(self) -> list[tuple[int, int]]:
        sources = (source for _, source in listed(self._sources))
        paths = [Path(each).expanduser() for each in sources if isinstance(each, str | os.PathLike)]
        files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
        return sorted((status.st_mtime_ns, status.st_size) for status in map(Path.stat, files))
