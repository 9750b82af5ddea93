"""Run one update and one short rollout under a profiler, launch by launch:

ncu --profile-from-start off --clock-control none --cache-control none \
    python benchmarks/profiled.py BATCH_SIZE ENVS
"""

import argparse
import sys
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parent))  # which python -P leaves out

from cuda.bindings import driver

from foxhunt_rt import Config
from ours import BARS, trained


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("batch_size", type=int)
    parser.add_argument("envs", type=int)
    # A profiler saves and restores the card's memory for each kernel, so the ring is kept short.
    trainer = trained(Config(rollout_steps=8, **vars(parser.parse_args())), BARS, cycles=4)
    driver.cuProfilerStart()
    trainer.update()
    trainer.collect()
    trainer.ops.synchronize()
    driver.cuProfilerStop()


if __name__ == "__main__":
    main()
