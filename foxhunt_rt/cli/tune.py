"""`foxhunt-rt tune`."""

from pathlib import Path
from typing import Any

from foxhunt_rt.cli.console import say, stdout
from foxhunt_rt.cli.final import show_final
from foxhunt_rt.cli.progress import WithoutEpochs
from foxhunt_rt.cli.tables import show_rows, show_saved, show_test
from foxhunt_rt.config import Config
from foxhunt_rt.report import search as shown
from foxhunt_rt.workflows.reader import Reader
from foxhunt_rt.workflows.tune.plan import DEFAULT_TRIALS, Search
from foxhunt_rt.workflows.tune.running import run_search
from foxhunt_rt.workflows.tune.space import Vary


def run(
    read: Reader,
    out: Path,
    settings: dict[str, Any],
    vary: Vary | None,
    trials: int | None,
    device: str,
    scheduler: str | None,
    resume: bool,
    final: bool,
) -> None:
    search = Search.of(Config(**settings), vary, DEFAULT_TRIALS if trials is None else trials)
    with WithoutEpochs() as display:
        summary = run_search(
            read, out, search, device, scheduler, display, resume=resume, final=final
        )

    names = [f"fold {fold['fold']}" for fold in summary["folds"]]
    show_rows(None, names, shown.choice_rows(summary))
    say()
    stdout.print(shown.ABOUT_CHOICES)
    winners = show_test("The winners' tests", out, summary).agent
    if defaults := shown.defaults_in(out, summary):
        stdout.print(shown.gain_in_words(summary, winners, defaults))
    if final:
        show_final(out)
    show_saved(out)
