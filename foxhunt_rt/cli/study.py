"""`foxhunt-rt study`."""

from pathlib import Path
from typing import Any

from foxhunt_rt.cli.console import say, stdout
from foxhunt_rt.cli.progress import WithoutEpochs
from foxhunt_rt.cli.tables import show_saved, show_table
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.study.summary import in_words, title
from foxhunt_rt.report import rows
from foxhunt_rt.results.summary import verdicts
from foxhunt_rt.workflows.reader import Reader
from foxhunt_rt.workflows.study.plan import DEFAULT_SEEDS, Arms, Plan
from foxhunt_rt.workflows.study.running import run_study

_ARMS_A_TABLE = 4


def run(
    read: Reader,
    out: Path,
    settings: dict[str, Any],
    arms: Arms | None,
    seeds: int | None,
    device: str,
    scheduler: str | None,
    resume: bool,
) -> bool:
    """Whether every job finished."""
    plan = Plan.of(Config(**settings), arms, DEFAULT_SEEDS if seeds is None else seeds)
    with WithoutEpochs() as display:
        summary = run_study(read, out, plan, device, scheduler, display, resume=resume)

    for first in range(0, len(summary["arms"]), _ARMS_A_TABLE):
        arms_shown = summary["arms"][first : first + _ARMS_A_TABLE]
        show_table(None, rows.ARM, {title(arm): arm for arm in arms_shown})
    say()
    stdout.print(rows.ABOUT_ARMS, rows.about_accounts(summary))
    for comparison in verdicts(summary):
        say()
        stdout.print(in_words(comparison))
    show_saved(out)
    return not summary["failures"]
