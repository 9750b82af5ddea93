"""The most that is read. Each limit is far above real use, and is checked before the work."""

from foxhunt_rt.errors import InputError

LINE_BYTES = 1_000_000
COLUMNS = 10_000

# Bars are held whole. Trades and quotes pass through in chunks, and may be any number.
WHOLE_BYTES = 4_000_000_000
WHOLE_ROWS = 50_000_000

_UNPACKED_RATIO = 200  # market data shrinks by 3 to 30 times
_UNPACKED_FLOOR = 64_000_000


def unpacked_allowance(packed_bytes: int) -> int:
    return max(_UNPACKED_RATIO * packed_bytes, _UNPACKED_FLOOR)


def check_unpacked(name: str, size: int, allowance: int) -> None:
    if size > allowance:
        raise InputError(
            f"{name} unpacks to more than the limit: {_UNPACKED_RATIO} times its size, or "
            f"{_UNPACKED_FLOOR // 10**6} MB if that is more. If it is market data, unpack it first."
        )


def check_columns(name: str, columns: int) -> None:
    if columns > COLUMNS:
        raise InputError(
            f"{name} has {columns:,} columns, and the limit is {COLUMNS:,}. Keep only those needed."
        )


def check_whole(name: str, size: int = 0, rows: int = 0) -> None:
    if size > WHOLE_BYTES or rows > WHOLE_ROWS:
        raise InputError(
            f"{name} is over the limit for one table of bars: {WHOLE_BYTES // 10**9} GB unpacked, "
            f"or {WHOLE_ROWS:,} rows. Split it into several files."
        )
