"""`foxhunt-rt inspect`."""

import json
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from foxhunt_rt.cli.console import say, warn
from foxhunt_rt.cli.tables import show_data
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.folds import bars_needed, is_dated, walk_forward
from foxhunt_rt.formatting import counted, minute
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.market.description import describe
from foxhunt_rt.market.notes import listing


def run(read: Callable[[], Bars], settings: dict[str, Any], as_json: bool) -> None:
    config = Config(**settings)
    bars = read()
    data, needed = describe(bars), bars_needed(config)
    enough, sufficiency = _sufficiency(bars, config, needed)
    if as_json:
        verdict = {"enough_to_train": enough, "bars_needed": needed, "warnings": bars.warnings}
        print(json.dumps(data | verdict, indent=2, allow_nan=False))
        return

    show_data(bars)
    for layout in data["layouts"]:
        say(f"Layout: {layout}")
    if data["symbols"]:
        say(f"Symbols: {listing(data['symbols'], 12)}")
    say(f"Closes: {data['first_close']:.10g} first, {data['last_close']:.10g} last")
    say(f"Volume: {data['volume']:,.15g} in all")
    say(f"Gaps: {_gaps(data['gaps'])}")
    say(f"Order flow: {data['order_flow']}")
    for roll in data["rolls"]:
        contracts = f" from {roll['from']} to {roll['to']}," if roll["to"] else ""
        say(f"Roll: {minute(roll['time'])} UTC,{contracts} by {roll['adjustment']:+.10g}")
    for repair in data["repairs"] or ["none"]:
        say(f"Repairs: {repair}", "yellow" if data["repairs"] else None)
    for warning in bars.warnings:
        if warning not in data["repairs"]:
            warn(warning)
    say(sufficiency)


def _sufficiency(bars: Bars, config: Config, needed: int) -> tuple[bool, str]:
    try:
        folds = walk_forward(bars.time, config)
    except InputError as problem:
        return False, str(problem)
    demand = f"make {counted(len(folds), 'fold')}" if is_dated(config) else f"need {needed:,} bars"
    return True, f"That is enough to train: these settings {demand}."


def _gaps(gaps: dict[str, Any]) -> str:
    if not gaps["count"]:
        return "none"
    return (
        f"{gaps['count']:,}, left as they are. The longest is "
        f"{timedelta(seconds=gaps['longest_seconds'])}, after {minute(gaps['longest_after'])} UTC"
    )
