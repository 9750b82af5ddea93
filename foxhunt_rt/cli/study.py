"""`foxhunt-rt study`."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from foxhunt_rt.cli.console import say, stdout
from foxhunt_rt.cli.progress import Display
from foxhunt_rt.cli.tables import Rows, show_saved, side_by_side
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import EpochSummary
from foxhunt_rt.evaluation.study.summary import ArmSummary, in_words, title
from foxhunt_rt.formatting import number
from foxhunt_rt.market.bars import Bars
from foxhunt_rt.workflows.study.plan import DEFAULT_SEEDS, Arms, Plan
from foxhunt_rt.workflows.study.running import run_study

_ARMS_A_TABLE = 4
_ROWS: Rows[ArmSummary] = (
    ("seeds", lambda arm: str(len(arm["replicates"]))),
    ("net return", lambda arm: number(arm["net_return"], "+.2%")),
    ("  flat", lambda arm: number(arm["baselines"]["flat"], "+.2%")),
    ("  buy-and-hold", lambda arm: number(arm["baselines"]["buy_and_hold"], "+.2%")),
    ("  ridge", lambda arm: number(arm["baselines"]["ridge"], "+.2%")),
    ("break-even, bps", lambda arm: number(arm["break_even_bps"], "+.2f")),
    ("Sharpe", lambda arm: number(arm["sharpe"], "+.2f")),
    ("  deflated", lambda arm: number(arm["deflated_sharpe"], ".3f")),
    ("trades", lambda arm: number(arm["trades"], ",.0f")),
    ("  WR, net", lambda arm: number(arm["win_rate"], ".1%")),
    ("  WR, gross", lambda arm: number(arm["gross_win_rate"], ".1%")),
    ("aux_dir_acc", lambda arm: number(arm["aux_dir_acc"], ".1%")),
)


class _WithoutEpochs(Display):
    def epoch_ended(self, fold: int, epoch: EpochSummary) -> None:
        """A study has thousands."""


def run(
    read: Callable[[], Bars],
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
    with _WithoutEpochs() as display:
        summary = run_study(read, out, plan, device, scheduler, display, resume=resume)

    for first in range(0, len(summary["arms"]), _ARMS_A_TABLE):
        _show_arms(summary["arms"][first : first + _ARMS_A_TABLE])
    say()
    stdout.print(
        "These are of the test windows, as means over the seeds. The deflated Sharpe ratio is the "
        "confidence that an arm beats the luckiest of this many arms with no skill."
    )
    for comparison in summary["comparisons"]:
        say()
        stdout.print(in_words(comparison))
    say()
    show_saved(out)
    return not summary["failures"]


def _show_arms(arms: list[ArmSummary]) -> None:
    table = side_by_side(_ROWS, {title(arm): arm for arm in arms})
    table.columns[0].no_wrap = True
    say()
    stdout.print(table)
