"""`foxhunt-rt backtest`."""

from pathlib import Path
from typing import Any

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.cli.progress import Display
from foxhunt_rt.cli.tables import show_saved, show_test
from foxhunt_rt.workflows.backtest import run_backtest
from foxhunt_rt.workflows.reader import Reader


def run(
    agent: Path,
    read: Reader,
    out: Path,
    start: str | None,
    end: str | None,
    settings: dict[str, Any],
    device: str,
) -> None:
    checkpoint = Checkpoint.load(agent)
    with Display() as display:
        summary, _ = run_backtest(checkpoint, read, out, (start, end), settings, device, display)
    show_test("The backtest", out, summary)
    show_saved(out)
