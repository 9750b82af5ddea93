"""From a paper-trading folder to its report. It takes no lock, so a trader may be at work there."""

from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation import drift
from foxhunt_rt.market.features.rolling import Rolling
from foxhunt_rt.market.volatility import patience
from foxhunt_rt.results import outputs
from foxhunt_rt.results.journal import JOURNAL, Entry, Journal
from foxhunt_rt.workflows.paper.state import DRIFT, STATE, State


def write_paper_report(folder: Path) -> Path:
    """The state says how much of the journal counts, and that part never changes."""
    from foxhunt_rt.report.paper import write_record_report
    from foxhunt_rt.results.record import Record

    state = State.load(folder / STATE)
    if not state.journal:
        raise InputError(
            f"{folder} has no journal yet, since an earlier release made it. One begins when paper "
            "next runs there."
        )
    with outputs.reading(folder):
        record = Record.of(Journal(folder / JOURNAL).entries(state.journal))
        shifts = _shifts(state, record.agents[-1])
        return write_record_report(folder, record, shifts, list(state.warnings.values()))


def about_drift(state: State, agent: Entry) -> Iterator[str]:
    return drift.about(_shifts(state, agent))


def _shifts(state: State, agent: Entry) -> list[drift.Shift] | None:
    """Of the instruments that still trade. `agent` is the entry of the state's."""
    last, longest = state.last_time, patience(agent["bar_seconds"])
    memories = [
        Rolling(track.features, DRIFT)
        for track in state.tracks.values()
        if track.bar and last and (last - track.bar.time).total_seconds() <= longest
    ]
    start, end = map(datetime.fromisoformat, agent["seen"])
    return drift.shifts(memories, agent["inputs"], (end - start).total_seconds())
