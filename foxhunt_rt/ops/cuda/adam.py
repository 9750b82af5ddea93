"""Launches cuda/adam.cu."""

from foxhunt_rt.ops.buffers import Noisy, Parameters
from foxhunt_rt.ops.cuda.geometry import MAX_TEAMS, THREADS, WARPS
from foxhunt_rt.ops.cuda.handles import Optimiser
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.runtime import DeviceSlice

# Only some of a pool's workers train at once, so each may take more than its share.
_FEWEST_BLOCKS = 16


def adam_and_pack(
    queue: Queue,
    optimiser: Optimiser,
    parameters: Parameters,
    job: DeviceSlice,
    online: Noisy,
    target: Noisy,
) -> None:
    patches, strips = online.network.patches, online.network.strips
    grid, teams = len(patches) + blocks(len(strips), WARPS), 1
    if queue.sharers > 1:
        # Small blocks would spread over the card, and others' large ones need a whole processor.
        grid, teams = max(2 * queue.processors, _FEWEST_BLOCKS), MAX_TEAMS
    queue.launch(
        "adam_and_pack",
        grid,
        (THREADS, teams),
        *(parameters.gradient, parameters.first_moment, parameters.second_moment),
        *(parameters.weights, parameters.target),
        *(online.network.matrices, online.network.vectors, online.noise, online.purpose),
        *(target.network.matrices, target.network.vectors, target.noise, target.purpose),
        *(online.network.hopper, patches, len(patches), strips, len(strips)),
        *(optimiser.table, optimiser.squares, job),
        early=True,
    )
