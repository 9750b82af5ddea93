"""What a final fit leaves in its folder: an agent, and no test."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import cast

from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.evaluation.final import FinalSummary
from foxhunt_rt.results import outputs
from foxhunt_rt.results.job import seal
from foxhunt_rt.results.tables import Tables
from foxhunt_rt.results.tested import shown_by


@dataclass(frozen=True)
class FinalResult:
    device: str
    summary: FinalSummary
    agent: Checkpoint

    def write(self, out: Path, tests: Tables, warnings: Iterable[str], **keys: object) -> None:
        """`tests` are the folds', end to end. The `warnings` and `keys` join its own."""
        summary = {**self.summary, **keys, "warnings": [*warnings, *self.summary["warnings"]]}
        agent = replace(self.agent, tested=shown_by(tests))
        seal(out / outputs.FINAL, self.device, summary, agent, tables=())


def read_final(out: Path) -> FinalSummary:
    return cast(FinalSummary, outputs.read_json(out / outputs.FINAL / outputs.JOB)["summary"])
