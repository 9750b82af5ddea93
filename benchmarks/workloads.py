"""What is measured: each workload, and who runs it."""

from dataclasses import dataclass
from pathlib import Path

import floors

OURS = "foxhunt_rt"


@dataclass(frozen=True)
class Entry:
    side: str
    target: str  # a "module:function" that returns a Measure
    arguments: tuple[int | str, ...] = ()
    context: str | None = None  # the name of a figure that is worth knowing, but is no peer's


@dataclass(frozen=True)
class Workload:
    name: str
    entries: list[Entry]
    floor: float | None = None
    host_bound: bool = False  # so no other workload's processes may be about


def _in_frameworks(function: str, size: int, *jax_variants: tuple[int, ...]) -> list[Entry]:
    """Where a side has several entries, its fastest counts."""
    return [
        Entry(OURS, f"ours:{function}", (size,)),
        *(Entry("jax", f"peers.jax_workloads:{function}", (size, *more)) for more in jax_variants),
        Entry("pytorch", f"peers.torch_workloads:{function}", (size,)),
    ]


def workloads(scratch: Path) -> list[Workload]:
    """`scratch` is an empty folder that lasts for the run."""
    agents, batch_size, cache = 16, 1024, str(scratch / "jax-cache")
    return [
        *(
            Workload(
                f"update_{rows}",
                _in_frameworks("update", rows, (paired, 1), (paired, 2)),
                floors.update(rows),
            )
            for rows, paired in ((512, True), (4096, False))  # pairing pays at small batches
        ),
        *(
            Workload(f"rollout_{envs}", _in_frameworks("rollout", envs, ()), floors.rollout(envs))
            for envs in (1024, 16384)
        ),
        Workload(
            f"population_{agents}",
            [
                Entry(OURS, "ours:population", (agents, batch_size)),
                *(
                    Entry("jax", "peers.jax_workloads:population", (agents, batch_size, paired))
                    for paired in (True, False)
                ),
            ],
            floor=agents * floors.update(batch_size),
        ),
        Workload(
            "launch",
            [
                Entry(OURS, "launch.launchers:foxhunt_rt"),
                Entry("cuda.core", "launch.launchers:cuda_core"),
                Entry("cuda.bindings", "launch.launchers:cuda_bindings"),
                Entry("cupy", "launch.launchers:cupy"),
                Entry("c", "launch.launchers:c", context="c"),
            ],
            host_bound=True,
        ),
        Workload(
            "cold_run",
            [
                Entry(OURS, "cold_run:foxhunt_rt"),
                Entry("jax", "cold_run:jax_cold", (cache,)),
                Entry("jax", "cold_run:jax_warm", (cache,), context="jax_warm"),
            ],
            host_bound=True,
        ),
    ]
