"""A state and its journal on the disk, which are never at odds.

Entries go to the journal first. They count once the state that follows them, which says how long
the journal is, has replaced the old one. So whatever a kill leaves beyond that length is no part of
the record, and is cut off at the next start.
"""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path

from foxhunt_rt.errors import InputError
from foxhunt_rt.results.journal import JOURNAL, Entry, Journal
from foxhunt_rt.workflows.paper.state import STATE, State


class Folder:
    """Its holder has it `locked`."""

    def __init__(self, path: Path, state: State, heading: Entry) -> None:
        """Mend the journal, and save the state: better to fail now than at a bar.

        `heading` is the first entry of the state's agent, in case the journal lacks one.
        """
        self._path, self._journal = path / STATE, Journal(path / JOURNAL)
        if state.journal and not self._journal.path.exists():
            warning = f"{JOURNAL} was missing, so a new one began after {heading['after']}."
            news = {"journal": warning} if any(each.step for each in state.tracks.values()) else {}
            state = replace(state, journal=None, warnings=state.warnings | news)
        if aside := self._journal.mend(state.journal):
            warning = (
                f"The journal went on beyond the state, as after a state is restored from a copy. "
                f"That part is no longer in the record, and was moved to {aside.name}."
            )
            state = replace(state, warnings=state.warnings | {"set aside": warning})
        self.state = state
        self.save(state if state.journal else replace(state, unsaved=(heading,)))

    def save(self, state: State) -> None:
        """If it raises, `self.state` is whatever the disk holds."""
        try:
            extent = self._journal.append(state.journal, state.unsaved)
            (state := replace(state, journal=extent, unsaved=())).save(self._path)
            self.state = state
        except BaseException:
            with suppress(InputError, OSError):
                self.state = State.load(self._path)
                self._journal.append(self.state.journal, ())
            raise


@contextmanager
def refusing_unwritable(folder: Path) -> Iterator[None]:
    try:
        yield
    except OSError as problem:
        raise InputError(
            f"Cannot write in {folder}: {problem.strerror}. Make room or allow writing "
            "there, or choose another --state folder."
        ) from None
