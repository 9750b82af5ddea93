"""The data and the settings that a result came from."""

from collections.abc import Mapping
from itertools import starmap
from typing import Any

from foxhunt_rt.agent.reuse import ADJUSTABLE
from foxhunt_rt.formatting import counted, dotted, written
from foxhunt_rt.market.resample import duration
from foxhunt_rt.report.markup import Html, panel, table, tag
from foxhunt_rt.results.summary import Provenance, trader_of


def data(summary: Provenance) -> Html:
    used = summary["data"]
    rows = {
        "Source": used["source"],
        "Read as": "; ".join(used["layouts"]),
        "Symbols": ", ".join(used["symbols"]),
        "Bars": f"{used['bars']:,} of {counted(used['bar_seconds'], 'second')}",
        "Span": f"{used['start']} to {used['end']}",
        "Close": used["first_close"]
        and f"from {used['first_close']:,.8g} to {used['last_close']:,.8g}",
        "Gaps and rolls": (
            f"{counted(used['gaps']['count'], 'gap')}, {counted(len(used['rolls']), 'roll')}"
        ),
        "Order flow": used["order_flow"],
        "Signals": "; ".join(starmap(_signal, used.get("signals", {}).items())),
        "Run with": f"foxhunt_rt {summary['version']} on {summary['device'] or 'no device'}",
    }
    return panel("Data", table((), (row for row in rows.items() if row[1]), "facts"))


def _signal(name: str, signal: Mapping[str, Any]) -> str:
    lag = signal["lag_seconds"]
    return f"{name}, {duration(lag)} later" if lag else name


def settings(summary: Provenance, caption: str = "") -> Html:
    config = summary["config"]
    if trader_of(summary) == "strategy":  # the rest are of training
        config = {
            key: config[key]
            for key in (*ADJUSTABLE, "horizon")
            if key in config.keys() - {"eval_aux"}
        }
    elif config.get("refit"):
        config = {key: value for key, value in config.items() if key != "folds"}
    return settings_panel(config, caption)


def settings_panel(config: Mapping[str, Any], caption: str) -> Html:
    items = (tag("li", key, " ", tag("b", written(value))) for key, value in dotted(config))
    return panel("Settings", tag("ul", items, class_="settings"), caption)
