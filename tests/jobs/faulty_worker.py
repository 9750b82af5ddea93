"""Preloaded into a Dask worker, whose CPU then faults as a GPU does: until its process ends.

The files in $TROUBLE say what happens. `queues` holds the size of a pool. `fault-off-0` makes the
job with the bridge off and seed 0 fault. With `once-` or `crash-`, the harm is done only the first
time. With `meet`, jobs wait until two processes have one.
"""

import os
import signal
import time
from pathlib import Path

from foxhunt_rt.jobs.worker import Worker
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.runtime import CudaError

STICKY = "a launch failed. CUDA cannot recover from this, so the process must restart"
PATIENCE = 60


def dask_setup(worker):
    folder, run, faults = Path(os.environ["TROUBLE"]), Worker.run, []

    def used_up(name):
        return (folder / name).exists() and not (folder / name).unlink()

    def troubled(self, task, *rest):
        (folder / f"ran-{os.getpid()}").touch()
        job = f"{task.config.bridge}-{task.seed}"
        deadline = time.monotonic() + PATIENCE
        while (folder / "meet").exists() and len([*folder.glob("ran-*")]) < 2:
            assert time.monotonic() < deadline, "no other worker was given a job"
            time.sleep(0.01)
        if used_up(f"crash-{job}"):
            signal.raise_signal(signal.SIGKILL)
        if used_up(f"once-{job}") or (folder / f"fault-{job}").exists():
            faults.append(task.seed)
        done = None if faults else run(self, task, *rest)
        if faults:
            raise CudaError(STICKY, 700)
        return done

    def queues(self):
        return int((folder / "queues").read_text()) if (folder / "queues").exists() else 1

    Worker.run, ReferenceOps.useful_queues = troubled, property(queues)
