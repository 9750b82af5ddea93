"""`foxhunt-rt simulate`."""

from functools import partial
from pathlib import Path
from typing import Any

from foxhunt_rt.cli.options import Reading
from foxhunt_rt.cli.progress import Display
from foxhunt_rt.cli.tables import show_saved, show_test
from foxhunt_rt.market.load_targets import load_targets
from foxhunt_rt.workflows.simulate import run_simulation


def run(
    targets: str, data: list[str], out: Path, settings: dict[str, Any], reading: Reading
) -> None:
    read = partial(
        load_targets,
        targets,
        reading.last_symbol,
        reading.timezone,
        reading.stamped,
        reading.date_format,
    )
    with Display() as display:
        summary, _ = run_simulation(read, reading.of(data), out, settings, display)
    show_test("The strategy", out, summary)
    show_saved(out)
