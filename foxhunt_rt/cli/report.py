"""`foxhunt-rt report`."""

from pathlib import Path

from foxhunt_rt.cli.console import say
from foxhunt_rt.report import write_report
from foxhunt_rt.results import outputs
from foxhunt_rt.workflows.paper.reporting import write_paper_report
from foxhunt_rt.workflows.paper.state import STATE


def run(folder: Path) -> None:
    has_results = outputs.has_work(folder) or (folder / outputs.SUMMARY).exists()
    write = write_paper_report if (folder / STATE).exists() and not has_results else write_report
    say(f"Report: {write(folder)}")
