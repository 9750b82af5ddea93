"""The folder of a run, a backtest, a study or a search. Each file in it appears whole."""

import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from itertools import chain
from pathlib import Path
from typing import Any, Literal

from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.folds import Fold
from foxhunt_rt.files import clear_drafts, locked, strays, written_whole

FORMAT_VERSION = 5

SUMMARY = "summary.json"
AGENT = "agent.safetensors"
RESCUED = "before-divergence.safetensors"
BARS = "bars.parquet"
TRADES = "trades.csv"
HINDSIGHT = "hindsight.parquet"
EQUITY = "equity.parquet"
REPORT = "report.html"
STUDY = "study.json"
PLAN = "plan.json"
TUNE = "tune.json"
SEARCH = "search.json"
DEFAULTS = "defaults"
FINAL = "final"
INPUTS = "inputs.json"
JOB = "job.json"
TABLES = (BARS, TRADES, HINDSIGHT)

Command = Literal["train", "study", "tune"]  # those that can be resumed

# What each writes first and last.
_ENDS: dict[Command, tuple[str, str]] = {
    "train": (INPUTS, SUMMARY),
    "study": (PLAN, STUDY),
    "tune": (SEARCH, TUNE),
}
_RESULTS = (
    *(SUMMARY, STUDY, TUNE, INPUTS, PLAN, SEARCH, EQUITY, REPORT, *TABLES),
    *(f"fold-*/{name}" for name in (AGENT, RESCUED, JOB, *TABLES)),
    *(f"arm-*/*/*/{JOB}", f"{DEFAULTS}/fold-*/{JOB}", "fold-*/trials/*.json"),
    *(f"{FINAL}/{name}" for name in (AGENT, RESCUED, JOB, "trials/*.json")),
)
_FOLDERS = (
    *("fold-*/", "arm-*/seed-*/fold-*/", "fold-*/trials/", f"{DEFAULTS}/fold-*/"),
    *(f"{FINAL}/", f"{FINAL}/trials/"),
)


def fold_folder(run: Path, fold: int) -> Path:
    return run / f"fold-{fold}"


def job_folder(run: Path, fold: Fold) -> Path:
    return run / FINAL if fold.is_final else fold_folder(run, fold.index)


def replicate_folder(study: Path, arm: int, seed: int) -> Path:
    return study / f"arm-{arm}" / f"seed-{seed}"


def trial_file(search: Path, fold: Fold, trial: int) -> Path:
    return job_folder(search, fold) / "trials" / f"{trial}.json"


def jobs_of(folder: Path, summary: Mapping[str, Any]) -> Iterator[Path]:
    """Not all that lie in the folder: a study's failed job may have left a damaged one."""
    for run, each in ((folder, summary), (folder / DEFAULTS, summary.get("defaults") or {})):
        yield from (fold_folder(run, fold["fold"]) for fold in each.get("folds", ()))
    for index, arm in enumerate(summary.get("arms", ())):
        for each in arm["replicates"]:
            replicate = replicate_folder(folder, index, each["seed"])
            count = each.get("folds", arm["config"]["folds"])
            yield from (fold_folder(replicate, fold) for fold in range(count))


def check_folder(out: Path, command: Command | None = None, resume: bool = False) -> None:
    """Refuse a folder that holds results or cannot be written, and leave no trace either way.

    With `resume`, the results may be those of the same `command`.
    """
    if not isinstance(resume, bool):
        raise InputError(f"resume must be True or False, not {resume!r}.")
    try:
        with _locked(out) if _has_begun(out, command) else nullcontext():
            _refuse_results(out, command, resume)
        nearest = next(path for path in (out, *out.parents) if path.exists() or path.is_symlink())
        tempfile.TemporaryFile(dir=nearest).close()  # nameless, so a kill leaves nothing
    except OSError as problem:
        raise InputError(
            f"Cannot write in {out}: {problem.strerror}. Choose another folder for --out."
        ) from None


@contextmanager
def claimed(out: Path, command: Command | None = None, resume: bool = False) -> Iterator[None]:
    """Keep other runs out of the folder meanwhile."""
    with _locked(out):
        _refuse_results(out, command, resume)  # a run may have come and gone since the first check
        # Not every folder below, since another run may be at work in one of those.
        for folder in chain([out], *map(out.glob, _FOLDERS)):
            clear_drafts(folder)
        yield


def has_work(out: Path) -> bool:
    return any(_has_begun(out, command) for command in _ENDS)


def is_unfinished(out: Path, command: Command) -> bool:
    return _has_begun(out, command) and not _is_seen(out / _ENDS[command][1])


def _locked(out: Path) -> AbstractContextManager[None]:
    return locked(out, f"Another run is writing in {out}. Let it end, or choose another --out.")


def _has_begun(out: Path, command: Command | None) -> bool:
    return command is not None and _is_seen(out / _ENDS[command][0])


def _is_seen(path: Path) -> bool:
    """`Path.exists` would raise in a folder that may not be entered."""
    return os.path.exists(path)  # noqa: PTH110


def _refuse_results(out: Path, command: Command | None, resume: bool) -> None:
    if command and _has_begun(out, command):
        if resume:
            return
        if is_unfinished(out, command):
            raise InputError(
                f"{out} holds unfinished work. Add --resume (in Python, resume=True) to go on with "
                "it, or choose another --out."
            )
        if command == "study" and read_json(out / STUDY).get("failures"):
            raise InputError(
                f"{out} holds a study in which jobs failed. Add --resume (in Python, resume=True) "
                "to try them again, or choose another --out."
            )
        if command != "study" and not _is_seen(out / FINAL / JOB):
            raise InputError(
                f"{out} already holds results. Nothing is overwritten, so choose another --out, "
                f"or run {command} with --final --resume to add a final agent to them."
            )
    abandoned = strays(out)
    for pattern in _RESULTS:
        for found in sorted(set(out.glob(pattern)) - abandoned):
            raise InputError(
                f"{out} already holds results, or a file with the name of one "
                f"({found.relative_to(out)}). Nothing is overwritten, so choose another --out."
            )


def write_json(path: Path, content: Mapping[str, Any]) -> None:
    with written_whole(path) as draft:
        draft.write_text(json.dumps(content, indent=2, allow_nan=False) + "\n")


def read_json(path: Path) -> dict[str, Any]:
    try:
        content: dict[str, Any] = json.loads(path.read_bytes())
        is_newer = content["format_version"] > FORMAT_VERSION
    except (OSError, ValueError, KeyError, TypeError) as problem:
        raise InputError(
            f"{path} is missing or damaged ({problem}). Restore it, or run again."
        ) from None
    if is_newer:
        raise InputError(f"{path} is of a newer format than this foxhunt_rt. Upgrade foxhunt_rt.")
    return content


@contextmanager
def reading(folder: Path) -> Iterator[None]:
    """Files that parse can still lack a key, or disagree with one another."""
    try:
        yield
    except InputError:
        raise
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as problem:
        raise InputError(
            f"The results in {folder} are damaged ({type(problem).__name__}: {problem}). Restore "
            "them, or run again."
        ) from problem
