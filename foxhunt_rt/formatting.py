"""Figures as the commands and the report both write them."""

from collections.abc import Iterator, Mapping
from typing import Any

_CONTROL_CODES = {
    code: f"\\x{code:02x}" for code in (*range(32), *range(127, 160)) if chr(code) not in "\n\t"
}


def number(value: float | None, form: str) -> str:
    return "n/a" if value is None else format(value, form)


def listed(names: list[str]) -> str:
    return ", ".join(names) or "none"


def in_prose(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(value: float | None, sign: str = "") -> str:
    """Money or price points. Two decimals would show nothing of a currency pair's."""
    return number(value, sign + (",.2f" if abs(value or 0) >= 100 else ".5g"))


def minute(time: str) -> str:
    return time[: len("2025-01-01T00:00")].replace("T", " ")


def printable(text: str) -> str:
    """With the codes that a terminal would obey written out, since names come from users' files."""
    return text.translate(_CONTROL_CODES)


def assignments(changes: Mapping[str, Any]) -> str:
    return ", ".join(f"{key}={written(value)}" for key, value in dotted(changes))


def dotted(settings: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    for key, value in settings.items():
        if isinstance(value, Mapping):
            yield from ((f"{key}.{inner}", each) for inner, each in dotted(value))
        else:
            yield key, value


def written(value: Any) -> str:
    """As `--set` takes it."""
    if isinstance(value, list):
        return ",".join(map(written, value))
    return value if isinstance(value, str) else str(value).lower().removesuffix(".0")
