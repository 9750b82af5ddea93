"""`foxhunt-rt smoke`: the real pipeline with less work an epoch, then an audit of its files."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from foxhunt_rt.agent.bridge import bridged_in_tests
from foxhunt_rt.agent.rules import bar_clock_of
from foxhunt_rt.cli.console import say, stdout
from foxhunt_rt.cli.progress import Display
from foxhunt_rt.cli.tables import show_run, show_saved
from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.figures import EpochSummary, Figures, FoldSummary
from foxhunt_rt.formatting import number
from foxhunt_rt.market.synthetic import planted_market
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.report.rows import rate
from foxhunt_rt.results.outputs import check_folder, is_unfinished
from foxhunt_rt.workflows.reader import Reader
from foxhunt_rt.workflows.smoke import audit, h6
from foxhunt_rt.workflows.train import run_training

SETTINGS = {
    "folds": 1,
    "epochs": 3,
    "envs": 256,
    "rollout_steps": 32,
    "batch_size": 256,
    "updates_per_cycle": 16,
    "cycles_per_epoch": 4,
    "average_rate": 0.3,  # at the default, twelve cycles would leave 28% of the first weights
    # The screen needs trades, and a side head that sees every feature, edge or no edge.
    "reward": "per_bar",
    "hurdle": 0,
    "select_features": False,
}

_PLANTED_BARS = 40_000
_PLANTED_IC = 0.3  # strong enough to learn in so few updates, and far beyond any real market
# The first seed whose three windows all have base rates under 55% and buy-and-hold within 10%, so
# that one side does not win by itself. It was picked from the bars alone, before any training.
_PLANTED_SEED = 449

_LOSSES = {
    "td": "trading",
    "next_bar": "direction",
    "regime": "volatility",
    "trade_outcome": "outcome",
}
_READINGS: dict[h6.Verdict, str] = {
    "passes": f"above {h6.PASSES_ABOVE:.1%}",
    "inconclusive": f"between {h6.FALSIFIED_UP_TO:.1%} and {h6.PASSES_ABOVE:.1%}",
    "falsified": f"{h6.FALSIFIED_UP_TO:.1%} or less",
}


def run(read: Reader | None, out: Path | None, settings: dict[str, Any], device: str) -> bool:
    """Whether the system works. The screen's verdict has no part in that."""
    config = Config(**SETTINGS | settings)
    resume = out is not None and is_unfinished(out, "train")  # only with the same inputs
    if out is not None:
        check_folder(out, "train", resume)
    universe = read(clock=bar_clock_of(config)) if read else _planted()

    with TemporaryDirectory() as scratch:
        folder = out or Path(scratch)
        with _EpochDetails() as display:
            summary = run_training(
                lambda **_: universe,
                folder,
                config,
                device,
                display,
                resume=resume,
                stop_after=_falsifies,
            )
        faults = list(audit.faults(folder, summary, universe))
        show_run(folder, summary)

    say()
    _show_screen(summary["folds"][0]["test"], config)
    if read is None:
        say("This market has a strong planted drift: it says nothing of H6 on real ones.")
    if out is not None:
        show_saved(out)
    say()
    for fault in faults:
        say(f"The system is broken. {fault}", "red")
    if not faults:
        say("The system works: finite losses, PnL that adds up, an agent that reloads.", "green")
    return not faults


def _planted() -> Universe:
    return Universe.of(planted_market("drift", _PLANTED_BARS, _PLANTED_SEED, ic=_PLANTED_IC).bars)


def _falsifies(fold: FoldSummary) -> bool:
    return fold["fold"] == 0 and h6.screen(fold["test"]).verdict == "falsified"


def _show_screen(test: Figures, config: Config) -> None:
    screen = h6.screen(test)
    stdout.print(
        "H6 is a research question: does the agent win more of its trades when it is shown its own "
        "forecast of the price's direction? This screen is a first, rough look at it."
    )
    say(f"H6 screen: {screen.verdict}", "bold")
    if not bridged_in_tests(config):
        say(
            "The forecast was not shown in the test, so this is the baseline and no test of H6.",
            "yellow",
        )
    if not test["trades"]:
        say("Fold 0's test made no trades, so there is no win rate to judge.")
        return
    say(
        f"Before costs, fold 0's test won {rate(test, 'gross_win_rate')} of "
        f"{test['trades']:,} trades: {_READINGS[screen.verdict]}."
    )
    if not screen.supported:
        say("The interval is too wide to support that reading.", "yellow")
    stdout.print(
        f"A win rate is not profit: the total return was {test['total_return']:+.2%}. An agent "
        "that takes gains early and lets losses run wins most trades with no skill. The seed alone "
        "moves a win rate by 2 to 5 points, so what the forecast adds takes a study to tell."
    )


class _EpochDetails(Display):
    def epoch_ended(self, fold: int, epoch: EpochSummary) -> None:
        losses = ", ".join(f"{_LOSSES[name]} {loss:.3f}" for name, loss in epoch["losses"].items())
        windows = {"training": epoch["train"], "validation": epoch["validation"]}
        with self.paused():
            say(f"Fold {fold}, epoch {epoch['epoch']}", "bold")
            say(f"  losses      {losses}")
            for name, figures in windows.items():
                calls = rate(figures, "aux_dir_acc")
                base = number(figures["aux_dir_base_rate"], ".1%")
                say(f"  {name:<11} direction accuracy {calls}, base rate {base}")
            for name, figures in windows.items():
                wins = f"{rate(figures, 'gross_win_rate')} of {figures['trades']:,} trades"
                say(f"  {name:<11} win rate before costs {wins}")
