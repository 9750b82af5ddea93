"""Funding for a feed, from tables that may grow while it runs."""

import os
from collections.abc import Mapping
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np

from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.clocks import NANOSECONDS, Nanoseconds
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.funding import about_rates, next_due, with_funding
from foxhunt_rt.market.load_funding import FundingSources, load_funding, rates_of
from foxhunt_rt.market.notes import utc
from foxhunt_rt.market.readers.reading import Reading


class Funding:
    def __init__(self, sources: FundingSources, timezone: str | ZoneInfo | None) -> None:
        self._sources, self._timezone = sources, timezone
        self._read()

    def on(
        self, bar: Bars, end: Nanoseconds, name: str, is_alone: bool, rolling: Rolling
    ) -> tuple[Bars, dict[str, str]]:
        """The bar with all that has fallen due since the last one ended, and any warning."""
        rates = rates_of(self._rates, name, is_alone)
        if (not rates or next_due(rates) < end) and self._modified() != self._read_at:
            self._read()
            rates = rates_of(self._rates, name, is_alone)
        start = bar.starts.view(np.int64)
        (since,) = rolling.previous("end", end / NANOSECONDS, start[0] / NANOSECONDS)
        if not rates:
            return bar, {"funding": f"No funding is paid on {name}: --funding has no rates of it."}
        doubts = list(about_rates(rates))
        if next_due(rates) < end:
            doubts.append(
                f"Bars came after the funding rates ended, at {utc(rates.time[-1])}, and paid "
                "none. Add each new rate to its file before its bar comes."
            )
        paying = with_funding(bar, rates, round(since) * NANOSECONDS, end)
        return paying, {"funding": " ".join(doubts)} if doubts else {}

    def _read(self) -> None:
        modified, reading = self._modified(), Reading.of(self._timezone, None)
        self._rates = load_funding(self._sources, reading)
        self._read_at, self.warnings = modified, reading.notes.warnings

    def _modified(self) -> list[tuple[int, int]]:
        sources = self._sources
        listed = [*sources.values()] if isinstance(sources, Mapping) else sources
        listed = listed if isinstance(listed, list | tuple) else [listed]
        paths = [Path(each).expanduser() for each in listed if isinstance(each, str | os.PathLike)]
        files = (file for path in paths for file in (path, *path.rglob("*")) if file.is_file())
        return sorted((status.st_mtime_ns, status.st_size) for status in map(Path.stat, files))
