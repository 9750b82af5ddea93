"""`foxhunt-rt inspect`."""

import json
from collections.abc import Callable
from typing import Any

from foxhunt_rt.cli.console import say, warn
from foxhunt_rt.cli.tables import minute, show_data
from foxhunt_rt.config import Config
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.research.folds import bars_needed, too_few_bars
from foxhunt_rt.research.summary import describe


def run(read: Callable[[], Bars], settings: dict[str, Any], as_json: bool) -> None:
    config = Config(**settings)
    bars = read()
    data, needed = describe(bars), bars_needed(config)
    enough = len(bars) >= needed
    if as_json:
        verdict = {"enough_to_train": enough, "bars_needed": needed, "warnings": bars.warnings}
        print(json.dumps(data | verdict, indent=2, allow_nan=False))
        return

    show_data(data)
    say(f"Closes: {data['first_close']:.10g} first, {data['last_close']:.10g} last")
    say(f"Volume: {data['volume']:,.15g} in all")
    say(f"Order flow: {data['order_flow']}")
    for roll in data["rolls"]:
        say(f"Roll: {minute(roll['time'])} UTC, by {roll['adjustment']:+.10g}")
    for warning in bars.warnings:
        warn(warning)
    if enough:
        say(f"That is enough to train: these settings need {needed:,} bars.")
    else:
        say(too_few_bars(len(bars), config))
