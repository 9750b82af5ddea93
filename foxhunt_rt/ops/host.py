"""The machine's own memory: how much more this process may take, and what it gives back."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np


def free_host_bytes(root: Path = Path("/")) -> int:
    """What Linux can give without swapping, within the limits of a container or a batch job."""
    return min([1024 * _entry(root / "proc/meminfo", "MemAvailable:"), *_room_in_cgroups(root)])


def keep_freed_memory() -> None:
    """Stop the process from returning each update's temporaries, only to fault them in again.

    glibc keeps twice the largest block that it has freed, if that was below 32 MiB, so this frees
    such a block. See mallopt(3).
    """
    np.empty(31 << 20, np.uint8)


def _room_in_cgroups(root: Path) -> Iterator[int]:
    """One for each limit on this process's cgroup (version 2) and on those above it."""
    membership = root / "proc/self/cgroup"
    _, _, name = membership.read_text().partition("0::/") if membership.exists() else ("", "", "")
    own = Path(name.strip())
    for group in (own, *own.parents):
        folder = root / "sys/fs/cgroup" / group
        limit = folder / "memory.max"
        if limit.exists() and (most := limit.read_text().strip()) != "max":
            # Cached files count as used, but give way.
            cached = _entry(folder / "memory.stat", "inactive_file")
            yield int(most) - int((folder / "memory.current").read_text()) + cached


def _entry(table: Path, key: str) -> int:
    words = table.read_text().split()
    return int(words[words.index(key) + 1])
