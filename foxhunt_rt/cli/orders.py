"""The orders of `paper --catch-up`: a table for a person, and a line of JSON for a program."""

import json
import sys
from collections.abc import Iterator, Sequence

from rich import box
from rich.table import Table

from foxhunt_rt.cli.console import stderr
from foxhunt_rt.cli.streams import check_output
from foxhunt_rt.formatting import counted, minute
from foxhunt_rt.workflows.paper.orders import Order
from foxhunt_rt.workflows.paper.trader import PaperTrader


def show_orders(trader: PaperTrader) -> None:
    assert trader.last_time
    orders, count, last = trader.to_place, trader.caught_up, trader.last_time.isoformat()
    shown = [order for order in orders if order["quantity"] or order["position"]]
    news = f"Caught up on {counted(count, 'bar')}, to" if count else "No new bars since"
    stderr.print(f"{news} that of {minute(last)} UTC.", soft_wrap=True)
    if shown:
        stderr.print(_table(shown))
    for note in _notes(shown, len(orders), count, last):
        stderr.print(note, soft_wrap=True)
    if not sys.stdout.isatty():
        print(json.dumps({"time": last, "caught_up": count, "to_place": orders}, allow_nan=False))
        check_output(needs_reader=True)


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
            f"{order['position']:+,.7g}",
        ]
        if order["bars_left"] is not None:
            levels = order["stop_price"], order["target_price"]
            cells += [f"{'~' * order['is_entry']}{level:,.7g}" for level in levels]
            cells.append(f"{order['bars_left']:,}")
        table.add_row(*cells)
    return table


def _notes(shown: Sequence[Order], traded: int, count: int, last: str) -> Iterator[str]:
    if not any(order["quantity"] for order in shown):
        yield "There is nothing to buy or sell." + " The account is flat." * (not shown)
    elif count:
        yield "Place these at the next open. The position is what to hold afterwards."
    else:
        yield "These are the same orders as before. Do not place them twice."
    if shown and len(shown) < traded:
        yield "It is flat in the other instruments."
    if count > 1:
        yield "The earlier bars' orders were never shown, so go by the position, not the quantity."
    if any(order["is_entry"] and order["bars_left"] is not None for order in shown):
        yield "A level with ~ supposes a fill at the last close. Move it with your fill."
    for order in shown:
        if order["quantity"] and order["time"] != last:
            since = minute(order["time"])
            yield f"{order['symbol']} has had no bar since {since}, when its order was made."
