"""What a finished job leaves in its fold's folder, and how a later process knows it for whole."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.agent.market import Market
from foxhunt_rt.config import Config
from foxhunt_rt.errors import InputError
from foxhunt_rt.evaluation.figures import FoldSummary
from foxhunt_rt.files import make_folder
from foxhunt_rt.results import outputs
from foxhunt_rt.results.checksums import unsound, write_vouching
from foxhunt_rt.results.joining import continued, following
from foxhunt_rt.results.outputs import FORMAT_VERSION
from foxhunt_rt.results.tables import Tables
from foxhunt_rt.results.tested import shown_by


@dataclass(frozen=True)
class JobResult:
    device: str
    summary: FoldSummary
    tables: Tables
    agent: Checkpoint | None = None

    @classmethod
    def read(
        cls, folder: Path, config: Config, data: Mapping[str, Any], before: Tables | None
    ) -> Self:
        """One that was stored once `continuing` the fold `before`."""
        stored, tables = outputs.read_json(folder / outputs.JOB), Tables.read(folder, config, data)
        return cls(stored["device"], stored["summary"], following(tables, before))

    def continuing(self, before: Tables | None, market: Market) -> Self:
        """With the money that the fold `before` left."""
        if (tables := continued(self.tables, before)) is self.tables:
            return self
        summary: FoldSummary = {**self.summary, "test": tables.figures(market)}
        return replace(self, summary=summary, tables=tables)

    def write(self, folder: Path) -> None:
        self.tables.write(folder)
        agent = self.agent and replace(self.agent, tested=shown_by(self.tables))
        seal(folder, self.device, self.summary, agent, outputs.TABLES)


def seal(
    folder: Path,
    device: str,
    summary: Mapping[str, Any],
    agent: Checkpoint | None,
    tables: Sequence[str],
) -> None:
    """Save any agent, and then `job.json`, which vouches for it and for those `tables`."""
    names = [*tables]
    if agent is not None:
        make_folder(folder)
        agent.save(folder / outputs.AGENT)
        names.append(outputs.AGENT)
    (folder / outputs.RESCUED).unlink(missing_ok=True)  # of an attempt that this one replaces
    stored = {"format_version": FORMAT_VERSION, "device": device, "summary": summary}
    write_vouching(folder / outputs.JOB, stored, (folder / name for name in names))


def is_finished(folder: Path) -> bool:
    """A job with a missing or damaged file is not, and so is run again."""
    job = folder / outputs.JOB
    try:
        return "device" in outputs.read_json(job) and not any(unsound(job))
    except InputError:
        return False
