"""A paper trader's journal: a line of JSON for each bar and each agent, which is only added to."""

import json
import zlib
from collections.abc import Iterator, Sequence
from itertools import count
from pathlib import Path
from typing import Any, TypeAlias, TypedDict

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import write_from, written_whole

JOURNAL = "journal.jsonl"

Entry: TypeAlias = dict[str, Any]


class Extent(TypedDict):
    """The part of a journal that a state vouches for, from its start."""

    bytes: int
    crc32: int


_NOTHING = Extent(bytes=0, crc32=0)


class Journal:
    def __init__(self, path: Path) -> None:
        self.path = path

    def append(self, extent: Extent | None, entries: Sequence[Entry]) -> Extent:
        """In place of anything beyond `extent`."""
        extent, lines = extent or _NOTHING, (json.dumps(each) + "\n" for each in entries)
        write_from(self.path, extent["bytes"], text := "".join(lines).encode())
        return {"bytes": extent["bytes"] + len(text), "crc32": zlib.crc32(text, extent["crc32"])}

    def entries(self, extent: Extent) -> Iterator[Entry]:
        for _ in self._lines(extent):  # so that a damaged line is refused before it is parsed
            pass
        return map(json.loads, self._lines(extent))

    def mend(self, extent: Extent | None) -> Path | None:
        """Check it, and cut off what lies beyond `extent`.

        If that is more than a killed save can have left, it is kept in the file that is returned.
        """
        if not self.path.exists():
            return None
        for _ in self._lines(extent := extent or _NOTHING):
            pass
        with self.path.open("rb") as file:
            file.seek(extent["bytes"])
            rest, aside = file.read(), None
        if not _is_of_one_save(rest):
            names = (
                self.path.with_name(f"journal-set-aside-{number}.jsonl") for number in count(1)
            )
            with written_whole(aside := next(path for path in names if not path.exists())) as draft:
                draft.write_bytes(rest)
        self.append(extent, ())
        return aside

    def _lines(self, extent: Extent) -> Iterator[bytes]:
        """After the last, it raises unless they were those that the state vouches for."""
        left, crc32 = extent["bytes"], 0
        problem = "it has been edited, cut short or saved with other line endings"
        try:
            with self.path.open("rb") as file:
                while line := file.readline(left):
                    left, crc32 = left - len(line), zlib.crc32(line, crc32)
                    yield line
        except OSError as error:
            problem = str(error.strerror)
        if left or crc32 != extent["crc32"]:
            raise InputError(
                f"{self.path} is missing or damaged: {problem}. Restore it from a copy, or move it "
                "away, and paper will keep the account and begin a new journal."
            )


def _is_of_one_save(text: bytes) -> bool:
    """A save has the bars of one time, or an agent. Its last line may be torn."""
    try:
        return len({json.loads(line).get("time") for line in text.split(b"\n")[:-1]}) <= 1
    except (ValueError, AttributeError):
        return False
