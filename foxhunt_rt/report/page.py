"""Which files make which panels, and in what order."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.evaluation.memorisation import about_memorisation
from foxhunt_rt.evaluation.study.summary import METRICS, arms_of, title
from foxhunt_rt.formatting import assignments, counted
from foxhunt_rt.report import (
    arms,
    contributions,
    forecast,
    learning,
    provenance,
    search,
    trading,
    verdict,
)
from foxhunt_rt.report.document import document, write
from foxhunt_rt.report.markup import Content, Html, absent, pair, tag
from foxhunt_rt.report.tested import Tested
from foxhunt_rt.results import outputs
from foxhunt_rt.results.final import read_final
from foxhunt_rt.results.job import is_finished
from foxhunt_rt.results.reading import StoredSeed, check_results, tables_in, tests_in
from foxhunt_rt.results.summary import Provenance, StudySummary, trader_of, verdicts
from foxhunt_rt.results.upgrade import read_study, read_summary

MOST_ARMS_DRAWN = 12
_ARMS_OPEN = 2


def write_report(folder: Path) -> Path:
    """Build the report of the results in `folder`, and return its path."""
    with outputs.reading(folder):
        page = _page_of(folder)
    return write(folder, page)


def write_study_report(folder: Path, ready: Mapping[int, Content]) -> Path:
    """The same, for a study that holds its folder and has itself written or checked every job.

    `ready` has the `arm_panels` of any arms, by index, whose tables then need no reading.
    """
    with outputs.reading(folder):
        page = _page_of_study(folder, ready)
    return write(folder, page)


def arm_panels(tested: Tested, folds: Sequence[FoldSummary], data: Mapping[str, Any]) -> Content:
    """`folds` are those of all its seeds."""
    return _panels(tested, folds, _leanings(folds, data))


def _page_of(folder: Path) -> Html:
    if (folder / outputs.STUDY).exists():
        check_results(folder / outputs.STUDY)
        return _page_of_study(folder, {})
    if (folder / outputs.TUNE).exists():
        check_results(folder / outputs.TUNE)
        tuned: Any = outputs.read_json(folder / outputs.TUNE)
        trials, folds = len(tuned["folds"][0]["trials"]), len(tuned["folds"])
        kind = f"Search of {counted(trials, 'trial')} in {counted(folds, 'fold')}"
        return _page(kind, tuned, _test(folder, tuned), "The defaults, before each winner's own.")
    if not (folder / outputs.SUMMARY).exists():
        if outputs.has_work(folder):
            raise InputError(f"The work in {folder} is unfinished. Run its command with --resume.")
        raise InputError(
            f"{folder} holds no finished results: it has no {outputs.SUMMARY}, {outputs.STUDY} or "
            f"{outputs.TUNE}. Give the --out of a train, a backtest, a study or a tune, or the "
            "--state of paper."
        )
    check_results(folder / outputs.SUMMARY)
    summary = read_summary(folder)
    kind = f"Simulation of {summary['targets']}" if "targets" in summary else "Backtest"
    if "folds" in summary:
        kind = f"Run of {counted(len(summary['folds']), 'fold')}"
    return _page(kind, summary, _test(folder, summary))


def _page_of_study(folder: Path, ready: Mapping[int, Content]) -> Html:
    study = read_study(folder)
    kind = f"Study of {len(study['arms']):,} arms and {counted(study['seeds'], 'seed')}"
    return _page(kind, study, _study(folder, study, ready), "Before each arm's own.")


def _page(kind: str, summary: Provenance, results: Content, of_settings: str = "") -> Html:
    return document(
        kind,
        summary["data"]["source"],
        results,
        tag("h2", "What was run"),
        provenance.data(summary),
        provenance.settings(summary, of_settings),
    )


def _test(folder: Path, summary: Any) -> Iterator[Content]:
    """Of a run, a backtest or the winners of a search."""
    config, test = Config(**summary["config"]), summary.get("test", summary)
    folds = summary.get("folds", [])
    tested = Tested([tables_in(folder, summary)], tests_in(folder, summary), trader_of(summary))
    memorised = about_memorisation("The agent", folds, test["aux_dir_acc"], config)
    yield verdict.of_test(verdict.verdict_of(summary, tested.accounts), test, tested.who)
    yield verdict.warning_list([*memorised, *summary["warnings"]])
    if is_finished(folder / outputs.FINAL):
        yield verdict.of_final(f"{outputs.FINAL}/{outputs.AGENT}", read_final(folder))
    if "vary" in summary:
        yield tag("h2", "The search"), search.panels(folder, summary, tested)
        yield tag("h2", "The winners' tests")
    yield _panels(
        tested, folds, _leanings(folds or [summary], summary["data"]), verdict.key_figures(summary)
    )


def _study(folder: Path, study: StudySummary, ready: Mapping[int, Content]) -> Iterator[Content]:
    drawn, sections = _worth_drawing(study), []
    memorised: list[str] = []
    for planned, arm in zip(arms_of(study["arms"]), study["arms"], strict=True):
        index, config = planned.index, planned.config
        seeds = StoredSeed.all_of(folder, planned, arm, study["data"])
        folds = [fold for seed in seeds for fold in seed.folds]
        memorised += about_memorisation(f"Arm {arm['name']!r}", folds, arm["aux_dir_acc"], config)
        if index in drawn:
            body: Content = absent("No seed of this arm finished.")
            if index in ready:
                body = ready[index]
            elif seeds:
                tested = Tested((seed.tables() for seed in seeds), seeds[0].tests)
                body = arm_panels(tested, folds, study["data"])
                del tested  # before the next arm's tables are read
            label = title(arm), tag("small", assignments(arm["settings"]))
            is_open = "" if index in drawn[:_ARMS_OPEN] else None
            sections.append(tag("details", tag("summary", label), body, class_="arm", open=is_open))

    yield verdict.of_study(study)
    yield verdict.warning_list([*memorised, *study["warnings"]])
    yield tag("h2", "The arms side by side"), arms.figures(study)
    yield (panel(study, metric) for panel in (arms.intervals, arms.seeds) for metric in METRICS)
    yield tag("h2", "Arm by arm")
    if len(drawn) < len(study["arms"]):
        yield tag(
            "p",
            f"Only {len(drawn)} of the {len(study['arms']):,} arms are drawn: the reference, then "
            "those with a verdict, then the earliest.",
        )
    yield sections


def _worth_drawing(study: StudySummary) -> list[int]:
    decided = {each["arm"] for each in verdicts(study) if each["verdict"] != "inconclusive"}
    names = [arm["name"] for arm in study["arms"]]
    others = sorted(range(1, len(names)), key=lambda index: names[index] not in decided)
    return [0, *others][:MOST_ARMS_DRAWN]


def _leanings(agents: Sequence[Any], data: Mapping[str, Any]) -> Content:
    """A user's own targets have none, and nor do the agents of format 1."""
    shares = [each["leans_on"] for each in agents if "leans_on" in each]
    return contributions.inputs(shares, data.get("signals", ()))


def _panels(
    tested: Tested, folds: Sequence[FoldSummary], leanings: Content, figures: Content = None
) -> Content:
    return (
        trading.equity(tested),
        trading.drawdown(tested),
        figures,
        forecast.forecasts(folds),
        contributions.years(tested),
        contributions.instruments(tested) or trading.price(tested),
        leanings,
        learning.selection(folds),
        learning.curves(folds) if folds else None,
        pair(learning.calibration(tested), learning.confusion(tested))
        if tested.who == "agent"
        else None,
        pair(trading.kinds_of_cost(tested), trading.costs(tested)),
        trading.exits(tested),
    )
