"""A clean launch, which FOXHUNT_PLANT_OVERRUN=1 turns into one that only memcheck can fault."""

import os
from pathlib import Path

import numpy as np
import pytest

from foxhunt_rt.runtime import Device, LaunchConfig
from foxhunt_rt.runtime.compiler import build
from support.runtime_rig import CHECKOUT, Rig


@pytest.mark.gpu
@pytest.mark.sanitize
def test_a_kernel_stays_inside_its_buffer(tmp_path):
    build(
        {Path(__file__).with_name("overrun.cu"): []},
        tmp_path / "cubins",
        scratch=tmp_path,
        include_dirs=[CHECKOUT / "cuda"],
        archs=["sm_{}{}".format(*Device().compute_capability)],
    )
    rig = Rig(tmp_path / "cubins")
    values = rig.device.alloc(1000, np.int32)
    excess = 16 if os.environ.get("FOXHUNT_PLANT_OVERRUN") == "1" else 0
    rig.launch("write_ones", values, len(values) + excess, config=LaunchConfig(4, 256))
    assert rig.read(values) == [1] * 1000
