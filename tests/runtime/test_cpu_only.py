"""A CPU-only build, made here by showing the runtime the module that only such a build installs."""

import pytest

from support import processes
from support.runtime_rig import CHECKOUT

PRELUDE = f"""
import importlib.util, sys
name = "foxhunt_rt.runtime._cpu_only"
spec = importlib.util.spec_from_file_location(name, {str(CHECKOUT / "pyx" / "_cpu_only.py")!r})
sys.modules[name] = importlib.util.module_from_spec(spec)
for absent in ("cuda.bindings", "foxhunt_rt.runtime._driver", "foxhunt_rt.runtime._slice"):
    sys.modules[absent] = None
spec.loader.exec_module(sys.modules[name])
"""


def on_a_cpu_only_build(code):
    done = processes.python("-c", PRELUDE + code)
    processes.require_success(done)
    return " ".join(done.stdout.split())


def test_doctor_says_what_the_build_is_and_finds_no_fault():
    said = on_a_cpu_only_build("from foxhunt_rt.cli import doctor; assert doctor.run()")
    assert "cpu: works" in said
    assert "this is a CPU-only build" in said
    assert "Kernels" not in said


@pytest.mark.parametrize(("device", "start"), [("auto", "cpu, because"), ("cuda", "Cannot use")])
def test_asking_for_a_gpu_says_what_the_build_is(device, start):
    said = on_a_cpu_only_build(f"""
from foxhunt_rt.errors import InputError
from foxhunt_rt.ops.devices import open_device
from foxhunt_rt.runtime import *
try:
    print(open_device({device!r}).reason)
except InputError as error:
    print(error)
""")
    assert said.startswith(start)
    assert "CPU-only build" in said
    assert "FOXHUNT_CPU_ONLY unset" in said
