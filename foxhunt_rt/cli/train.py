"""`foxhunt-rt train`."""

from pathlib import Path
from typing import Any

from foxhunt_rt.cli.final import show_final
from foxhunt_rt.cli.progress import Display
from foxhunt_rt.cli.tables import show_run, show_saved
from foxhunt_rt.config import Config
from foxhunt_rt.jobs.faults import stopping_at_a_fault
from foxhunt_rt.workflows.reader import Reader
from foxhunt_rt.workflows.train import run_training


def run(
    read: Reader, out: Path, settings: dict[str, Any], device: str, resume: bool, final: bool
) -> None:
    with Display() as display, stopping_at_a_fault():
        summary = run_training(
            read, out, Config(**settings), device, display, resume=resume, final=final
        )
    show_run(out, summary)
    if final:
        show_final(out)
    show_saved(out)
