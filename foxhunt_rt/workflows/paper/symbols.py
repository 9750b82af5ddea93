"""Which of a state's instruments a feed's symbol stands for."""

import re
from collections.abc import Sequence

from foxhunt_rt.errors import InputError
from foxhunt_rt.market.notes import listing
from foxhunt_rt.market.readers.columns.symbols import root_of
from foxhunt_rt.market.readers.options import Names, names_in
from foxhunt_rt.spelling import folded, meant_by
from foxhunt_rt.workflows.paper.feed import Message
from foxhunt_rt.workflows.paper.state import State


def asked_for(symbol: str | int | None, symbols: Names | None) -> list[str]:
    """The only symbols to trade, if any were named."""
    if symbol is not None:
        return [str(symbol).strip()]
    named = [] if symbols is None else names_in(symbols, "--symbols")
    return [] if named == ["all"] or str(symbols).strip().lower() == "all" else named


def instrument_of(
    state: State, message: Message, trained_on: Sequence[str], asked: Sequence[str]
) -> str:
    """A contract stands for its root. `asked` are the only symbols to trade, if any were named.

    Otherwise a lone instrument takes every bar, unless it is a portfolio's.
    """
    first, *others = state.tracks
    symbol = str(message["symbol"]).strip() if "symbol" in message else ""
    spellings = [folded(symbol), root_of(folded(symbol)) or ""]
    known = {_bare(folded(name)): name for name in state.tracks}
    wanted = {_bare(folded(name)) for name in asked}
    wanted |= {meant_by(name, known) for name in wanted}
    if symbol and asked and wanted.isdisjoint(map(_bare, spellings)):
        raise InputError(
            f"The bar is of {symbol[:60]}, and was left out: only {listing(asked, 12)} "
            f"{'are' if asked[1:] else 'is'} traded."
        )
    if not others and (asked or not (len(trained_on) > 1 and first in trained_on and symbol)):
        return first
    if not symbol:
        names = listing(list(state.tracks), 12)
        raise InputError(f"The bar has no symbol. Say which it is of: {names}.")
    return name_in(state, symbol)


def name_in(state: State, symbol: str) -> str:
    """What the state calls it; or the symbol itself, if it is new."""
    spelling, exact = folded(symbol), {folded(name): name for name in state.tracks}
    bare = {_bare(key): name for key, name in exact.items()}
    of_root = exact.get(root_of(spelling) or "")
    return exact.get(spelling) or of_root or bare.get(_bare(spelling), symbol)


def _bare(symbol: str) -> str:
    """A feed may call BTCUSDT BTC/USDT."""
    return re.sub(r"[\W_]", "", symbol)
