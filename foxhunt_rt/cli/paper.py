"""`foxhunt-rt paper`: a JSON line out for each JSON line in. All else goes to standard error."""

import json
import os
import stat
import sys
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO, TextIO

from foxhunt_rt.agent.agent import Agent, unwrap
from foxhunt_rt.agent.reuse import adjusted
from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.cli.options import Reading
from foxhunt_rt.cli.orders import show_orders
from foxhunt_rt.cli.streams import check_output
from foxhunt_rt.errors import InputError
from foxhunt_rt.market.readers.limits import LINE_BYTES
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.workflows.paper.inputs import Inputs
from foxhunt_rt.workflows.paper.trader import PaperTrader


def run(
    agent: Path,
    state: Path,
    history: list[str],
    settings: dict[str, Any],
    reading: Reading,
    *,
    catch_up: bool,
    retrained: bool,
) -> None:
    loaded = Agent.load(agent, "cpu")
    config = adjusted(loaded.config, settings)  # or `--set history=...` would pass for an argument
    read = replace(reading, signals=None, signal_lag=None, funding=None).of(history)
    with PaperTrader(
        loaded,
        state,
        partial(_history, partial(read, clock=bar_clock_of(config)), loaded, reading)
        if history
        else None,
        symbol=reading.last_symbol,
        symbols=",".join(reading.symbols or ()) or None,
        bar=reading.bar,
        signals=reading.signals,
        signal_lag=reading.signal_lag,
        timezone=reading.timezone,
        stamped=reading.stamped,
        funding=reading.funding,
        catch_up=catch_up,
        retrained=retrained,
        **settings,
    ) as trader:
        if catch_up:
            show_orders(trader)
            # Bars come by a pipe or from a file. Nobody types them, and cron gives /dev/null.
            if not sys.stdin or _is_device(sys.stdin):
                return
        print("Ready for bars on standard input.", _standing(trader), file=sys.stderr)
        if catch_up:
            print("If no feed is coming, add < /dev/null so as not to wait.", file=sys.stderr)
        try:
            _serve(trader)
        finally:
            print("Stopped.", _standing(trader), "The same command goes on.", file=sys.stderr)


def _history(read: Callable[..., Universe], agent: Agent, reading: Reading) -> Universe:
    """Without the signals of tables, which the trader joins itself."""
    inputs = Inputs(unwrap(agent)[0].needed, reading.signals, reading.signal_lag, reading.timezone)
    return read(needed=inputs.beside_bars)


def _is_device(stream: TextIO) -> bool:
    try:
        return stat.S_ISCHR(os.fstat(stream.fileno()).st_mode)
    except OSError:  # a caller's own stream
        return False


def _serve(trader: PaperTrader) -> None:
    for number, line in enumerate(_lines(sys.stdin.buffer) if sys.stdin else (), 1):
        if line.isspace() and len(line) <= LINE_BYTES:
            continue
        reply: Mapping[str, object]
        try:
            reply = trader.step(_parse(line))
        except InputError as problem:
            reply = {"error": str(problem), "line": number}
        sys.stdout.write(json.dumps(reply, allow_nan=False) + "\n")
        check_output(needs_reader=True)


def _lines(stream: BinaryIO) -> Iterator[bytes]:
    """Each as soon as it is whole. Of one that is over the limit, only enough to show that."""
    while line := stream.readline(LINE_BYTES + 1):
        rest = line
        while len(rest) > LINE_BYTES and not rest.endswith(b"\n"):
            rest = stream.readline(LINE_BYTES + 1)
        yield line


def _parse(line: bytes) -> Any:
    if len(line) > LINE_BYTES:
        raise InputError(f"The line is over {LINE_BYTES:,} bytes long. Send one bar a line.")
    try:
        return json.loads(line.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError("The line is not UTF-8 text. Encode the feed as UTF-8.") from None
    except (ValueError, RecursionError) as problem:
        raise InputError(
            f"The line is not JSON ({problem}). Send each bar as one object on one line."
        ) from None


def _standing(trader: PaperTrader) -> str:
    last = trader.last_time
    return f"The last bar taken is that of {last.isoformat()}." if last else "No bar is taken yet."
