"""A search's finished trials, each in a file of its own."""

from pathlib import Path

from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.search.ranking import Score, Trial
from foxhunt_rt.files import make_folder
from foxhunt_rt.results.checksums import is_as_written, write_vouching
from foxhunt_rt.results.outputs import FORMAT_VERSION, read_json


def write_trial(path: Path, trial: Trial) -> None:
    make_folder(path.parent)
    score = trial.score and vars(trial.score)
    write_vouching(path, {"format_version": FORMAT_VERSION, **vars(trial), "score": score}, ())


def read_trial(path: Path) -> Trial | None:
    """None for one that is missing or damaged, and so is run again."""
    try:
        stored = read_json(path)
    except InputError:
        return None
    if not is_as_written(path, stored):
        return None
    return Trial(stored["settings"], stored["score"] and Score(**stored["score"]), stored["error"])
