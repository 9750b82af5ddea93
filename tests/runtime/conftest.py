from pathlib import Path

import pytest

from foxhunt_rt.runtime.compiler import build
from support.runtime_rig import CHECKOUT


@pytest.fixture(scope="session")
def cubins(tmp_path_factory):
    """The folder of kernels.cu, built for every default target."""
    folder = tmp_path_factory.mktemp("kernels")
    source = Path(__file__).with_name("kernels.cu")
    build({source: []}, folder / "cubins", scratch=folder, include_dirs=[CHECKOUT / "cuda"])
    return folder / "cubins"
