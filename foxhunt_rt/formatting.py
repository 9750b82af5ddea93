"""Figures as the commands and the report both write them."""


def number(value: float | None, form: str) -> str:
    return "n/a" if value is None else format(value, form)


def listed(names: list[str]) -> str:
    return ", ".join(names) or "none"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"
