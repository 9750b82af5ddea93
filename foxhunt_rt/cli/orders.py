"""The orders of `paper --catch-up`: a table for a person, and a line of JSON for a program."""

import json
import sys
from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Table

from foxhunt_rt.cli.console import stderr
from foxhunt_rt.cli.streams import check_output
from foxhunt_rt.formatting import counted, in_prose, minute
from foxhunt_rt.market.notes import listing
from foxhunt_rt.workflows.paper.orders import Exit, Order
from foxhunt_rt.workflows.paper.trader import PaperTrader


def show_orders(trader: PaperTrader) -> None:
    assert trader.last_time
    orders, count, last = trader.to_place, trader.caught_up, trader.last_time.isoformat()
    shown = [order for order in orders if order["quantity"] or order["position"]]
    news = f"Caught up on {counted(count, 'bar')}, to" if count else "No new bars since"
    stderr.print(f"{news} that of {minute(last)} UTC.", soft_wrap=True)
    latest = {order["symbol"]: order["time"] for order in orders}
    for ended in trader.exits:
        if ended["time"] == latest[ended["symbol"]]:  # or it may have been opened again
            stderr.print(_about_exit(ended), soft_wrap=True)
    if shown:
        stderr.print(_table(shown))
    for note in _notes(orders, shown, count, last):
        stderr.print(note, soft_wrap=True)
    if not sys.stdout.isatty():
        line = {"time": last, "caught_up": count, "exits": trader.exits, "to_place": orders}
        print(json.dumps(line, allow_nan=False))
        check_output(needs_reader=True)


def _about_exit(ended: Exit) -> str:
    held = ended["quantity"] * (1 if ended["side"] == "sell" else -1)
    return (
        f"{ended['symbol']}'s {held:+,.7g} was closed at {ended['price']:,.7g} ({ended['reason']}) "
        f"in the bar of {minute(ended['time'])}. If you still hold it, close it."
    )


def _table(orders: Sequence[Order]) -> Table:
    has_plans = any(order["bars_left"] is not None for order in orders)
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    table.add_column("symbol", overflow="fold")
    for title in ("side", "quantity", "position", *("stop", "target", "bars left") * has_plans):
        table.add_column(title, justify="right", overflow="fold")
    for order in orders:
        cells = [
            order["symbol"],
            order["side"],
            f"{order['quantity']:,.7g}",
            f"{order['position']:+,.7g}" if order["position"] else "0",
        ]
        if order["bars_left"] is not None:
            levels = order["stop_price"], order["target_price"]
            cells += [f"{'~' * order['is_entry']}{level:,.7g}" for level in levels]
            cells.append(f"{order['bars_left']:,}")
        table.add_row(*cells)
    return table


def _notes(orders: Sequence[Order], shown: Sequence[Order], count: int, last: str) -> Iterator[str]:
    trades = [order for order in shown if order["quantity"]]
    if not trades:
        yield "There is nothing to buy or sell." + " The account is flat." * (not shown)
    elif not count:
        yield "These are the same orders as before. Do not place them twice."
    elif any(order["time"] == last for order in trades):
        yield "Place these at the next open. The position is what to hold afterwards."
    if shown and len(shown) < len(orders):
        yield "It is flat in the other instruments."
    if count > 1:
        yield "The earlier bars' orders were never shown, so go by the position, not the quantity."
    if any(order["is_entry"] and order["bars_left"] is not None for order in shown):
        yield "A level with ~ supposes a fill at the last close. Move it with your fill."
    if ending := [order["symbol"] for order in shown if order["bars_left"] in (0, 1)]:
        yield f"Close {in_prose(ending)} at the next close, when the trade's time is up."
    if silent := [order["symbol"] for order in orders if order["time"] != last]:
        yield f"The history has no bar of {minute(last)} for {listing(silent, 12)}."
    for order in trades:
        if order["time"] != last:
            since = minute(order["time"])
            yield f"{order['symbol']}'s order is still that of {since}. Do not place it twice."
