"""Launches cuda/aux_backward.cu."""

from foxhunt_rt.ops.buffers import AuxOutputs, Batch
from foxhunt_rt.ops.cuda.geometry import THREADS
from foxhunt_rt.ops.cuda.handles import Network, Tape
from foxhunt_rt.ops.cuda.queue import Queue, blocks
from foxhunt_rt.ops.cuda.weight_gradients import weight_gradients


def aux_backward(queue: Queue, network: Network, tape: Tape, batch: Batch, aux: AuxOutputs) -> None:
    rows = len(batch.states)
    queue.launch(
        f"aux_backward_{tape.block_rows}",
        blocks(rows, tape.block_rows),
        THREADS,
        *(tape.activations, aux.softmax, batch.labels, aux.valid_count, network.matrices, rows),
    )
    weight_gradients(queue, tape, tape.aux_products)
