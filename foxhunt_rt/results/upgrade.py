"""Results that were stored before there was an account, given its figures as they are read.

Their tables hold all that a test's account needs. No stored file is changed.
"""

from itertools import chain, starmap
from pathlib import Path
from typing import Any, cast

from foxhunt_rt.config import Config
from foxhunt_rt.evaluation.account import Accounts, Money
from foxhunt_rt.evaluation.baselines import BASELINES
from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.evaluation.statistics import DAYS_A_YEAR, trading_days_a_year
from foxhunt_rt.evaluation.study.comparisons import compare_arms, summarise_arms
from foxhunt_rt.evaluation.study.summary import arms_of
from foxhunt_rt.evaluation.study.warnings import about_ruin
from foxhunt_rt.evaluation.warnings import about_account, about_size, about_test
from foxhunt_rt.results import outputs
from foxhunt_rt.results.reading import StoredSeed, StoredTest, end_to_end, tests_in
from foxhunt_rt.results.summary import StudySummary

OLD_RIDGE = (
    "An earlier release stored these results. Its ridge baseline was chosen on close-to-close "
    "returns, which no order can get, so it may be too easy to beat."
)
_ALWAYS_GIVEN = "Slot 121 is an in-sample"  # and so a note in the manual
_OF_A_LOSS = "still lost money"  # which went by the sum of the bars' returns


def read_summary(folder: Path) -> Any:
    """Of a run or a backtest."""
    summary = outputs.read_json(folder / outputs.SUMMARY)
    if "capital" not in summary["config"]:
        config, data, tests = (
            Config(**summary["config"]),
            summary["data"],
            tests_in(folder, summary),
        )
        whole = summary.get("test", summary)
        _add_money(whole, end_to_end(tests).accounts(config, data), data)
        for fold, test in zip(summary.get("folds", ()), tests, strict=False):
            upgrade_fold(fold, test.folder, config, data)
        named = {f"Fold {fold['fold']}'s test": fold["test"] for fold in summary.get("folds", ())}
        found = chain(*starmap(about_test, (named or {"The backtest": whole}).items()))
        losses = (warning for warning in found if _OF_A_LOSS in warning)
        _reword(summary, *losses, *about_size(config), *about_account(whole))
    return summary


def is_old(fold: FoldSummary) -> bool:
    return "capital" not in fold["test"]


def upgrade_fold(fold: FoldSummary, folder: Path, config: Config, data: dict[str, Any]) -> None:
    """The bars of training and validation were not kept, so those windows get None."""
    _add_money(fold["test"], StoredTest(folder, fold["test"]).read().accounts(config, data), data)
    for each in (fold, *fold["epochs"]):
        for figures in cast(Any, (each["train"], each["validation"])):
            for earnings in (figures, figures["buy_and_hold"]):
                earnings.update(dict.fromkeys(Money.__annotations__))


def read_study(folder: Path) -> StudySummary:
    study: Any = outputs.read_json(folder / outputs.STUDY)
    if "capital" not in study["config"]:
        results = {
            arm: {
                # The calendar bears only on the Sharpe ratios, and the stored ones are kept.
                seed - arm.config.seed: StoredSeed.read(folder, arm, seed).replicate(
                    study["data"], study["blocks"], DAYS_A_YEAR
                )
                for seed in (each["seed"] for each in stored["replicates"])
            }
            for arm, stored in zip(arms_of(study["arms"]), study["arms"], strict=True)
        }
        for stored, arm in zip(study["arms"], summarise_arms(results), strict=True):
            replicates = zip(arm["replicates"], stored["replicates"], strict=True)
            stored |= {**arm, **stored, "break_even_bps": arm["break_even_bps"]}
            stored["replicates"] = [new | old for new, old in replicates]
        study["total_return_comparisons"] = list(compare_arms(results, "total_return"))
        _reword(study, *about_ruin(study["arms"]))
    return cast(StudySummary, study)


def _add_money(figures: Any, accounts: Accounts, data: dict[str, Any]) -> None:
    agent, baselines = accounts
    days_a_year = trading_days_a_year(agent.time, data["bar_seconds"])
    figures |= agent.money()
    for key in BASELINES:
        known = key in baselines
        figures[key] = (
            baselines[key].earnings(days_a_year) | figures.get(key, {}) if known else None
        )


def _reword(summary: dict[str, Any], *news: str) -> None:
    kept = (
        text for text in summary["warnings"] if _ALWAYS_GIVEN not in text and _OF_A_LOSS not in text
    )
    summary["warnings"] = [*kept, *news, OLD_RIDGE]
    summary["config"] = Config(**summary["config"]).model_dump(mode="json")
