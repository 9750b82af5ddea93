"""Keep one instrument out of tables that may hold several."""

from dataclasses import replace

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers.table import Table

_LISTED = 30


class SymbolPicker:
    """Filters tables one at a time, and remembers every symbol so that an error can list them."""

    def __init__(self, wanted: str | None, warnings: list[str]) -> None:
        self._wanted = None if wanted is None else wanted.strip().upper()
        self._warnings = warnings
        self._seen: set[str] = set()

    def pick(self, table: Table, columns: list[str] | None) -> Table:
        if not columns:
            if self._wanted is not None:
                self._warnings.append("--symbol was not used for data without a symbol column.")
            return table
        symbols = table.text(columns[0]).str.upper()
        named = set(symbols.unique()) - {""}
        self._seen |= named
        if self._wanted is None:
            # Mixed symbols would fail in some more confusing way before `check` could list them.
            return table if len(self._seen) < 2 else replace(table, frame=table.frame.head(0))
        if named:
            blank = (symbols == "").to_numpy(bool)
            table.refuse(blank, columns[0], "is blank. Fill in the symbol or delete the row.")
        return table.only((symbols == self._wanted).to_numpy(bool))

    def check(self, source: str) -> None:
        """Once every table is picked, refuse unless exactly one symbol was meant and found."""
        listing = ", ".join(sorted(self._seen)[:_LISTED])
        if len(self._seen) > _LISTED:
            listing += f" and {len(self._seen) - _LISTED} more"
        if self._wanted is None and len(self._seen) > 1:
            raise InputError(f"{source} has several symbols: {listing}. Pick one with --symbol.")
        if self._wanted is not None and self._seen and self._wanted not in self._seen:
            raise InputError(f"{source} has no {self._wanted}. Give --symbol one of: {listing}.")
