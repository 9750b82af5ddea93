"""How much more of the machine's own memory this process may take."""

from collections.abc import Iterator
from pathlib import Path


def free_host_bytes(root: Path = Path("/")) -> int:
    """What Linux can give without swapping, within the limits of a container or a batch job."""
    return min([1024 * _entry(root / "proc/meminfo", "MemAvailable:"), *_room_in_cgroups(root)])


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
