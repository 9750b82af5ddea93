"""`foxhunt-rt report`."""

from pathlib import Path

from foxhunt_rt.cli.console import say
from foxhunt_rt.report import write_report
from foxhunt_rt.workflows.paper.reporting import write_paper_report
from foxhunt_rt.workflows.paper.state import STATE


def run(folder: Path) -> None:
    say(f"Report: {(write_paper_report if (folder / STATE).exists() else write_report)(folder)}")
