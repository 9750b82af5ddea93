"""How a JSON file vouches for its own figures and for the files that were written before it.

A `job.json` does so for its fold, and a summary for the rest of its folder, `job.json`s included.
"""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import Any, NotRequired, TypedDict, cast

from foxhunt_rt.errors import InputError
from foxhunt_rt.files import checksum
from foxhunt_rt.formatting import in_prose
from foxhunt_rt.results import outputs

_FILES_NAMED = 5
_NOT_REPORTED = (outputs.AGENT, outputs.EQUITY)  # which may therefore have been moved away


class Checksums(TypedDict):
    """The summaries of earlier releases have none, and nor do those that are not written."""

    summary_sha256: NotRequired[str]
    sha256: NotRequired[dict[str, str]]  # by the path from the folder


def write_vouching(path: Path, content: Mapping[str, Any], files: Iterable[Path]) -> None:
    """Write `content`, which first gains its own checksum and those of `files`."""
    cast(dict[str, Any], content).update(
        summary_sha256=_of_figures(path, content),
        sha256={file.relative_to(path.parent).as_posix(): checksum(file) for file in files},
    )
    outputs.write_json(path, content)


def unsound(path: Path) -> Iterator[Path]:
    """Of that JSON file and the files that it vouches for, those that are not as written."""
    stored = outputs.read_json(path)
    if path.name != outputs.JOB and stored.keys().isdisjoint(Checksums.__annotations__):
        return
    files = stored.get("sha256")
    if not is_as_written(path, stored) or not isinstance(files, dict):
        yield path
        return
    for name, expected in files.items():
        if not _matches(path.parent / name, expected):
            yield path.parent / name


def is_as_written(path: Path, stored: Mapping[str, Any]) -> bool:
    return stored.get("summary_sha256") == _of_figures(path, stored)


def refuse_unsound(paths: Iterable[Path]) -> None:
    """Name what is `unsound` of those JSON files, and what the report would need and lacks."""
    found = [
        f"{file} is {'changed or damaged' if file.exists() else 'missing'}"
        for path in paths
        for file in unsound(path)
        if file.exists() or file.name not in _NOT_REPORTED
    ]
    if len(found) > _FILES_NAMED:
        found[_FILES_NAMED:] = [f"{len(found) - _FILES_NAMED:,} more"]
    if found:
        raise InputError(
            f"The results do not match the checksums stored with them: {in_prose(found)}. Restore "
            "them, or run again: with --resume, a run or a study remakes only what it has to."
        )


def _matches(file: Path, expected: object) -> bool:
    try:
        return file.is_file() and checksum(file) == expected
    except OSError:
        return False


def _of_figures(path: Path, content: Mapping[str, Any]) -> str:
    own = {key: value for key, value in content.items() if key not in Checksums.__annotations__}
    figures = own.get("summary") if path.name == outputs.JOB else own
    return hashlib.sha256(json.dumps(figures).encode()).hexdigest()
