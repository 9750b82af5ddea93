"""`foxhunt-rt inspect`."""

import json
from collections.abc import Mapping
from datetime import timedelta
from typing import Any

from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.cli.console import say, warn
from foxhunt_rt.cli.tables import show_data, show_rows
from foxhunt_rt.config import Config, fitted
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.folds import bars_needed, folds_of, is_dated
from foxhunt_rt.evaluation.foresight import about_leaks
from foxhunt_rt.evaluation.rules import about_rules
from foxhunt_rt.evaluation.warnings import about_histories
from foxhunt_rt.formatting import counted, minute
from foxhunt_rt.market.description import describe
from foxhunt_rt.market.notes import listing
from foxhunt_rt.workflows.reader import Reader


def run(read: Reader, settings: dict[str, Any], as_json: bool) -> None:
    config = Config(**settings)
    universe = read(clock=bar_clock_of(config))
    config = fitted(config, universe.first.bar_seconds, len(universe.instruments))
    data, needed = describe(universe), bars_needed(config)
    warnings = [*universe.warnings, *about_leaks(universe), *about_rules(universe, config)]
    try:
        folds = folds_of(universe, config)
    except InputError as problem:
        folds, sufficiency = [], str(problem)
    else:
        demand = (
            f"make {counted(len(folds), 'fold')}" if is_dated(config) else f"need {needed:,} bars"
        )
        sufficiency = f"That is enough to train: these settings {demand}."
        warnings += about_histories(universe, folds[-1], config)
    if as_json:
        verdict = {"enough_to_train": bool(folds), "bars_needed": needed, "warnings": warnings}
        print(json.dumps(data | verdict, indent=2, allow_nan=False))
        return

    show_data(universe)
    for layout in data["layouts"]:
        say(f"Layout: {layout}")
    say(f"Order flow: {data['order_flow']}")
    if len(universe.instruments) == 1:
        _show_one(data)
        warnings = [warning for warning in warnings if warning not in data["repairs"]]
    else:
        _show_several(data["instruments"])
    for warning in warnings:
        warn(warning)
    say(sufficiency)


def _show_one(data: Mapping[str, Any]) -> None:
    if data["symbols"]:
        say(f"Symbols: {listing(data['symbols'], 12)}")
    say(f"Closes: {data['first_close']:.10g} first, {data['last_close']:.10g} last")
    say(f"Volume: {data['volume']:,.15g} in all")
    say(f"Gaps: {_gaps(data['gaps'])}")
    for roll in data["rolls"]:
        contracts = f" from {roll['from']} to {roll['to']}," if roll["to"] else ""
        say(f"Roll: {minute(roll['time'])} UTC,{contracts} by {roll['adjustment']:+.10g}")
    if paid := data["dividends"]:
        say(f"Dividends: {len(paid):,}, of {sum(each['amount'] for each in paid):.6g} in all")
    if paid := data["funding"]:
        say(f"Funding: a long unit pays {paid['points']:.6g} in all, over {paid['bars']:,} bars")
    for repair in data["repairs"] or ["none"]:
        say(f"Repairs: {repair}", "yellow" if data["repairs"] else None)


def _show_several(instruments: Mapping[str, Any]) -> None:
    rows = (
        (
            name,
            f"{each['bars']:,}",
            minute(each["start"]),
            minute(each["end"]),
            f"{each['last_close']:.8g}",
            f"{len(each['rolls']):,}",
        )
        for name, each in instruments.items()
    )
    show_rows(None, ("bars", "from (UTC)", "to", "last close", "rolls"), rows)
    say()


def _gaps(gaps: dict[str, Any]) -> str:
    if not gaps["count"]:
        return "none"
    return (
        f"{gaps['count']:,}, left as they are. The longest is "
        f"{timedelta(seconds=gaps['longest_seconds'])}, after {minute(gaps['longest_after'])} UTC"
    )
