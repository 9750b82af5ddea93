"""Which files make which panels, and in what order."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import cast

from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.evaluation.memorisation import memorisation
from foxhunt_rt.evaluation.study.summary import ArmSummary, title
from foxhunt_rt.files import written_whole
from foxhunt_rt.formatting import counted
from foxhunt_rt.report import arms, learning, provenance, trading, verdict
from foxhunt_rt.report.evidence import Evidence, Window
from foxhunt_rt.report.markup import Content, Html, absent, pair, tag
from foxhunt_rt.results import outputs
from foxhunt_rt.results.summary import BacktestSummary, Provenance, RunSummary, StudySummary

MOST_ARMS_DRAWN = 12
_ARMS_OPEN = 2
_NOTHING_LOADS = "default-src 'none'; style-src 'unsafe-inline'"


def write_report(folder: Path) -> Path:
    """Build the report of the run, backtest or study in `folder`, and return its path."""
    try:
        page = _page_of(folder)
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as problem:
        raise InputError(
            f"The results in {folder} are damaged ({type(problem).__name__}: {problem}). Restore "
            "them, or run again."
        ) from problem
    with written_whole(folder / outputs.REPORT) as draft:
        # A path that the user gave need not be valid Unicode.
        draft.write_bytes(f"<!doctype html>\n{page.source}\n".encode(errors="replace"))
    return folder / outputs.REPORT


def _page_of(folder: Path) -> Html:
    if (folder / outputs.STUDY).exists():
        study = cast(StudySummary, outputs.read_json(folder / outputs.STUDY))
        kind = f"Study of {len(study['arms']):,} arms and {counted(study['seeds'], 'seed')}"
        return _page(kind, study, _study(folder, study), "Before each arm's own.")
    if not (folder / outputs.SUMMARY).exists():
        if (folder / outputs.PLAN).exists() or (folder / outputs.INPUTS).exists():
            raise InputError(f"The work in {folder} is unfinished. Run its command with --resume.")
        raise InputError(
            f"{folder} holds no finished results: it has no {outputs.SUMMARY} or {outputs.STUDY}. "
            "Give the --out of a train, a backtest or a study."
        )
    summary = outputs.read_json(folder / outputs.SUMMARY)
    if "folds" in summary:
        run = cast(RunSummary, summary)
        return _page(f"Run of {counted(len(run['folds']), 'fold')}", run, _run(folder, run))
    backtest = cast(BacktestSummary, summary)
    return _page("Backtest", backtest, _backtest(folder, backtest))


def _page(kind: str, summary: Provenance, results: Content, of_settings: str = "") -> Html:
    head = (
        tag("meta", charset="utf-8"),
        tag("meta", http_equiv="Content-Security-Policy", content=_NOTHING_LOADS),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", f"{kind}: {summary['data']['source']}"),
        tag("style", Html(Path(__file__).with_name("style.css").read_text())),
    )
    body = (
        tag("header", tag("b", "foxhunt_rt"), f"{kind}, on {summary['data']['source']}"),
        results,
        tag("h2", "What was run"),
        provenance.data(summary),
        provenance.settings(summary["config"], of_settings),
    )
    return tag("html", tag("head", head), tag("body", body), lang="en")


def _run(folder: Path, run: RunSummary) -> Iterator[Content]:
    evidence = Evidence(run["config"], [_windows(folder, run["folds"])])
    yield verdict.of_test(evidence, run["test"], out_of_sample=True)
    memorised = {"The agent": memorisation(run["folds"], run["config"])}
    yield verdict.warning_list(run["warnings"], memorised)
    yield verdict.key_figures(evidence, run["test"])
    yield _panels(evidence, run["folds"])


def _backtest(folder: Path, backtest: BacktestSummary) -> Iterator[Content]:
    evidence = Evidence(backtest["config"], [[Window(folder, backtest)]])
    yield verdict.of_test(evidence, backtest, out_of_sample=backtest["out_of_sample"])
    yield verdict.warning_list(backtest["warnings"], {})
    yield verdict.key_figures(evidence, backtest)
    yield _panels(evidence, [])


def _study(folder: Path, study: StudySummary) -> Iterator[Content]:
    drawn = _worth_drawing(study)
    memorised, sections = {}, []
    for index, arm in enumerate(study["arms"]):
        seeds = dict(_replicates(folder, index, arm))
        folds = [fold for seed in seeds.values() for fold in seed]
        memorised[f"Arm {arm['name']!r}"] = memorisation(folds, arm["config"])
        if index in drawn:
            body: Content = absent("No seed of this arm finished.")
            if seeds:
                windows = [_windows(*seed) for seed in seeds.items()]
                body = _panels(Evidence(arm["config"], windows), folds)
            label = title(arm), tag("small", provenance.assignments(arm["settings"]))
            is_open = "" if index in drawn[:_ARMS_OPEN] else None
            sections.append(tag("details", tag("summary", label), body, class_="arm", open=is_open))

    yield verdict.of_study(study)
    yield verdict.warning_list(study["warnings"], memorised)
    yield tag("h2", "The arms side by side"), arms.figures(study)
    yield (
        panel(study, metric) for panel in (arms.intervals, arms.seeds) for metric in arms.METRICS
    )
    yield tag("h2", "Arm by arm")
    if len(drawn) < len(study["arms"]):
        yield tag(
            "p",
            f"Only {len(drawn)} of the {len(study['arms']):,} arms are drawn: the reference, then "
            "those with a verdict, then the earliest.",
        )
    yield sections


def _worth_drawing(study: StudySummary) -> list[int]:
    decided = {each["arm"] for each in study["comparisons"] if each["verdict"] != "inconclusive"}
    names = [arm["name"] for arm in study["arms"]]
    others = sorted(range(1, len(names)), key=lambda index: names[index] not in decided)
    return [0, *others][:MOST_ARMS_DRAWN]


def _replicates(
    study: Path, index: int, arm: ArmSummary
) -> Iterator[tuple[Path, list[FoldSummary]]]:
    for replicate in arm["replicates"]:
        folder = outputs.replicate_folder(study, index, replicate["seed"])
        jobs = (outputs.fold_folder(folder, fold) for fold in range(arm["config"]["folds"]))
        yield folder, [outputs.read_json(job / outputs.JOB)["summary"] for job in jobs]


def _windows(folder: Path, folds: Sequence[FoldSummary]) -> list[Window]:
    return [Window(outputs.fold_folder(folder, fold["fold"]), fold["test"]) for fold in folds]


def _panels(evidence: Evidence, folds: Sequence[FoldSummary]) -> Content:
    return (
        trading.equity(evidence),
        trading.drawdown(evidence),
        trading.price(evidence),
        learning.selection(folds),
        learning.curves(folds) if folds else None,
        pair(learning.calibration(evidence), learning.confusion(evidence)),
        pair(trading.exits(evidence), trading.costs(evidence)),
    )
