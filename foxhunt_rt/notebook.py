"""What the Python functions return: a summary's dict, with its tables and a display."""

from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self, cast

import pandas as pd

from foxhunt_rt.agent.agent import Agent
from foxhunt_rt.agent.checkpoint import Checkpoint
from foxhunt_rt.evaluation.study.summary import arms_of, in_words, title
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.report import rows
from foxhunt_rt.report.markup import table, tag
from foxhunt_rt.report.verdict import verdict_of
from foxhunt_rt.results import outputs
from foxhunt_rt.results.job import is_finished
from foxhunt_rt.results.reading import StoredSeed, tables_in, tests_in
from foxhunt_rt.results.summary import RunSummary, StudySummary, TuneSummary, verdicts
from foxhunt_rt.results.table import Table, stacked
from foxhunt_rt.results.tables import Tables, equity_table


class _Displayed(dict[str, Any]):
    """`repr` and `print` stay a dict's. IPython asks these two instead."""

    def _findings(self) -> Sequence[str]:
        raise NotImplementedError

    def _figures(self) -> tuple[rows.Rows, Mapping[str, rows.Figures]]:
        raise NotImplementedError

    def _repr_html_(self) -> str:
        labels, columns = self._figures()
        return tag(
            "div",
            (tag("p", tag("b", finding)) for finding in self._findings()),
            table(("", *columns), rows.cells(labels, columns)),
            tag("ul", (tag("li", warning) for warning in self["warnings"])),
        ).source

    def _repr_pretty_(self, printer: Any, is_cycle: bool) -> None:
        labels, columns = self._figures()
        frame = pd.DataFrame(rows.cells(labels, columns), columns=["", *columns])
        printer.text(
            "\n".join([*self._findings(), frame.to_string(index=False), *self["warnings"]])
        )


class Result(_Displayed):
    """What `summary.json` holds. The DataFrames are the files', with all tests end to end."""

    _tables: Tables

    @classmethod
    def of(cls, summary: Mapping[str, Any], tables: Tables) -> Self:
        result = cls(summary)
        result._tables = tables
        return result

    @cached_property
    def bars(self) -> pd.DataFrame:
        return self._tables.bars.frame()

    @cached_property
    def trades(self) -> pd.DataFrame:
        return self._tables.trades.frame()

    @cached_property
    def equity(self) -> pd.DataFrame:
        return equity_table(self._tables.accounts).frame()

    def _findings(self) -> Sequence[str]:
        verdict = verdict_of(self, self._tables.accounts)
        return [f"{verdict.headline} {verdict.balance}"]

    def _figures(self) -> tuple[rows.Rows, Mapping[str, rows.Figures]]:
        return rows.test_table(self)[:2]


class RunResult(Result):
    """Of a run, or of a search's winners."""

    _checkpoints: list[Checkpoint]
    _final: Checkpoint | None = None
    _device: str

    @classmethod
    def read(cls, folder: Path, summary: RunSummary | TuneSummary, device: str) -> Self:
        """It needs the folder no longer."""
        tests = tests_in(folder, summary)
        result = cls.of(summary, tables_in(folder, summary))
        result._checkpoints = [Checkpoint.load(test.folder / outputs.AGENT) for test in tests]
        if is_finished(final := folder / outputs.FINAL):
            result._final = Checkpoint.load(final / outputs.AGENT)
        result._device = device
        return result

    @cached_property
    def agents(self) -> list[Agent]:
        """Each fold's, oldest first, on the device that trained them if that is here."""
        return [Agent(each, open_device(self._device).ops) for each in self._checkpoints]

    @cached_property
    def final_agent(self) -> Agent | None:
        """The one that `final=True` fitted on all the bars. The tests here are not of it."""
        return Agent(self._final, open_device(self._device).ops) if self._final else None

    def _findings(self) -> Sequence[str]:
        untested = ["No figure here is of final_agent, which is untested."] if self._final else []
        return [*super()._findings(), *untested]

    def __getstate__(self) -> dict[str, Any]:
        """An agent on a device cannot be pickled or copied, but is soon made again."""
        on_device = "agents", "final_agent"
        return {name: value for name, value in vars(self).items() if name not in on_device}


class StudyResult(_Displayed):
    """What `study.json` holds. Its DataFrames can be large, so each is read on first use."""

    _folder: Path

    @classmethod
    def of(cls, folder: Path, summary: StudySummary) -> Self:
        result = cls(summary)
        result._folder = folder.absolute()
        return result

    @cached_property
    def bars(self) -> pd.DataFrame:
        return self._of_all_seeds(lambda tables: tables.bars)

    @cached_property
    def trades(self) -> pd.DataFrame:
        return self._of_all_seeds(lambda tables: tables.trades)

    @cached_property
    def equity(self) -> pd.DataFrame:
        return self._of_all_seeds(lambda tables: equity_table(tables.accounts))

    def _of_all_seeds(self, pick: Callable[[Tables], Table]) -> pd.DataFrame:
        with outputs.reading(self._folder):
            tables = [
                pick(each.tables()) | {"arm": arm.index, "seed": each.seed}
                for arm, summary in zip(arms_of(self["arms"]), self["arms"], strict=True)
                for each in StoredSeed.all_of(self._folder, arm, summary, self["data"])
            ]
        if not tables:
            return pd.DataFrame(columns=["arm", "seed"])
        frame, names = stacked(tables).frame(), pd.Index([arm["name"] for arm in self["arms"]])
        return frame.assign(arm=names.take(frame["arm"]))

    def _findings(self) -> Sequence[str]:
        return list(map(in_words, verdicts(cast(StudySummary, self))))

    def _figures(self) -> tuple[rows.Rows, Mapping[str, rows.Figures]]:
        return rows.ARM, {title(arm): arm for arm in self["arms"]}
