"""When two spellings name one instrument."""

from collections.abc import Collection


def folded(symbol: str) -> str:
    """In capitals, unless its small letters mean something.

    aapl and Gold are only typed so, but the preferred share TpC is not the company TPC.
    """
    is_typed_so = symbol.islower() or (symbol.istitle() and len(symbol) > 2)
    return symbol if symbol.isalpha() and not is_typed_so else symbol.upper()


def meant_by(typed: str, known: Collection[str]) -> str:
    """`typed` folded or, if that is not among `known`, the only one that differs just in case."""
    if (name := folded(typed)) in known:
        return name
    alike = [each for each in known if each.upper() == name.upper()]
    return alike[0] if len(alike) == 1 else name
