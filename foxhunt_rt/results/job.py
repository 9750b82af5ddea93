"""What a finished job leaves in its fold's folder, and how a later process knows it for whole."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.results import outputs
from foxhunt_rt.results.checksums import unsound, write_vouching
from foxhunt_rt.results.outputs import FORMAT_VERSION
from foxhunt_rt.results.tables import Tables


@dataclass(frozen=True)
class JobResult:
    device: str
    summary: FoldSummary
    tables: Tables
    agent: Checkpoint | None = None

    @classmethod
    def read(cls, folder: Path, config: Config, data: Mapping[str, Any]) -> Self:
        stored = outputs.read_json(folder / outputs.JOB)
        return cls(stored["device"], stored["summary"], Tables.read(folder, config, data))

    def write(self, folder: Path) -> None:
        """`job.json` comes last, and vouches for the rest."""
        names = [*outputs.TABLES]
        self.tables.write(folder)
        if self.agent is not None:
            self.agent.save(folder / outputs.AGENT)
            names.append(outputs.AGENT)
        (folder / outputs.RESCUED).unlink(missing_ok=True)  # of an attempt that this one replaces
        stored = {"format_version": FORMAT_VERSION, "device": self.device, "summary": self.summary}
        write_vouching(folder / outputs.JOB, stored, (folder / name for name in names))


def is_finished(folder: Path) -> bool:
    """A job with a missing or damaged file is not, and so is run again."""
    job = folder / outputs.JOB
    try:
        return "device" in outputs.read_json(job) and not any(unsound(job))
    except InputError:
        return False
