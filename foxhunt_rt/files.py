"""Paths as users give them, and files that appear whole or not at all."""

import os
import uuid
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from foxhunt_rt.errors import InputError


def user_path(path: str | os.PathLike[str], what: str) -> Path:
    """`path` with any leading ~ expanded. `what` names the argument in an error."""
    try:
        return Path(path).expanduser()
    except TypeError:
        raise InputError(f"{what} must be a path, not {type(path).__name__}.") from None
    except RuntimeError:
        raise InputError(
            f"{what} {path} starts in a home folder that is not known. Give the full path."
        ) from None


@contextmanager
def written_whole(path: Path) -> Iterator[Path]:
    """Yield a draft beside `path`, which takes its place only if the block succeeds."""
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.draft")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
