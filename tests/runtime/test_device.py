import json
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from importlib import resources

import numpy as np
import pytest

from foxhunt_rt import runtime
from foxhunt_rt.runtime import Device, DeviceUnavailable, driver_version
from foxhunt_rt.runtime.manifest import Manifest
from support.fake_driver import Log
from support.runtime_rig import Rig, on_both_drivers


def test_importing_the_runtime_makes_no_driver_call_and_loads_no_heavy_library(fake_driver):
    run = fake_driver.run("import sys; from foxhunt_rt.runtime import *; print(*sys.modules)")
    assert run.log.calls == []
    assert not {"pandas", "pyarrow", "scipy", "pydantic", "typer"} & set(run.stdout.split())


def test_the_compiler_imports_without_the_extensions():
    code = "import sys, foxhunt_rt.runtime.compiler; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not [name for name in modules if name.startswith("foxhunt_rt.runtime._")]


def test_a_missing_driver_is_named_with_its_remedy():
    try:
        driver_version()
    except DeviceUnavailable:
        assert Device.count() == 0
        with pytest.raises(DeviceUnavailable, match=r"no NVIDIA driver.*install.*580"):
            Device()
    else:
        pytest.skip("this machine has a driver")


def refusal(ordinal):
    with pytest.raises(DeviceUnavailable) as caught:
        Device(ordinal)
    return str(caught.value)


@pytest.mark.parametrize(
    ("settings", "ordinal", "cause", "remedy"),
    [
        ({"version": 12020}, 0, "supports CUDA 12.2", "driver 580"),
        ({"devices": 0, "failures": 1}, 0, "sees no GPU", "CUDA_VISIBLE_DEVICES"),
        ({"init_error": 803, "failures": 1}, 0, "failed to start", "reboot"),
        ({"init_error": 3, "failures": 1}, 0, "forked", "spawn"),
        ({"devices": 2}, 2, "no GPU 2", "from 0 to 1"),
        ({}, -1, "no GPU -1", "from 0 to 0"),
        ({"capability": 75}, 0, "(Fake GPU) is sm_75", "sm_80"),
    ],
)
def test_an_unusable_gpu_is_refused_with_cause_and_remedy(
    fake_driver, settings, ordinal, cause, remedy
):
    message = fake_driver.run(refusal, ordinal, **settings).value
    assert cause in message
    assert remedy in message


def open_with_bindings(version):
    from cuda import bindings

    bindings.__version__ = version
    return Device().name


@pytest.mark.fake(version=12040)
def test_a_cuda_12_driver_needs_bindings_of_cuda_12():
    with pytest.raises(DeviceUnavailable, match=r"CUDA 12\.4.*13\.0\.3.*'cuda-bindings<13'"):
        open_with_bindings("13.0.3")
    assert open_with_bindings("12.9.4") == "Fake GPU"


@pytest.mark.parametrize(
    ("nvcc", "card", "oldest", "too_old"),
    [
        ((13, 2), (9, 0), (13, 0), (12, 9)),
        ((12, 9), (8, 6), (12, 0), (11, 8)),
        ((12, 9), (10, 0), (12, 9), (12, 8)),
    ],
    ids=["cubin of 13", "cubin of 12", "ptx"],
)
def test_kernels_need_a_driver_that_can_read_them(nvcc, card, oldest, too_old):
    manifest = Manifest(["sm_80", "sm_90"], "sm_80", {}, cuda=nvcc)
    manifest.require_driver(oldest, card)
    with pytest.raises(DeviceUnavailable, match=rf"need {oldest[0]}\.{oldest[1]}.*FOXHUNT_NVCC"):
        manifest.require_driver(too_old, card)


@pytest.mark.fake(version=12080)
def test_a_folder_that_names_no_nvcc_is_of_cuda_13_and_never_reaches_an_older_driver(
    cubins, tmp_path
):
    manifest = json.loads((cubins / "manifest.json").read_text())
    del manifest["cuda"]
    (tmp_path / "manifest.json").write_text(json.dumps(manifest))
    open_with_bindings("12.9.4")
    with pytest.raises(DeviceUnavailable, match=r"CUDA 12\.8, and the kernels need 13\.0"):
        Device().load(tmp_path)


@pytest.mark.fake(devices=2, capability=89, version=13020, memory=1000)
def test_a_device_reports_what_the_driver_says():
    device = Device(1)
    assert (Device.count(), driver_version()) == (2, (13, 2))
    assert (device.ordinal, device.name) == (1, "Fake GPU")
    assert (device.compute_capability, device.multiprocessors) == ((8, 9), 132)
    assert device.memory_info() == (1000, 1000)
    assert device == Device(1) != Device(0)


@pytest.mark.gpu
def test_a_real_card_reports_plausible_facts():
    device = Device()
    free, total = device.memory_info()
    assert 0 < free <= total
    assert device.name
    assert device.multiprocessors > 0
    assert device.compute_capability >= (8, 0)
    assert driver_version() >= (12, 4)


@on_both_drivers
def test_every_entry_point_binds_the_context_on_a_new_thread(cubins):
    rig = Rig(cubins)
    device, stream = Device(), rig.stream  # a second Device, to use with the first one's objects
    a, b, doomed = (rig.upload([1], np.int32) for _ in range(3))
    event = device.event(timing=True)
    graph = stream.capture(lambda: a.fill(7, stream))
    for call in (
        device.memory_info,
        device.stream,
        device.event,
        lambda: device.alloc(1, np.int8),
        lambda: device.load(cubins),
        lambda: a.fill(2, stream),
        lambda: a.copy_from_host(np.int32([3]), stream),
        lambda: a.copy_to_host(stream),
        lambda: rig.launch("add_1", a),
        lambda: stream.record(event),
        lambda: stream.wait(event),
        event.synchronize,
        lambda: event.milliseconds_since(event),
        lambda: stream.capture(lambda: None),
        lambda: graph.launch(stream),
        lambda: b.copy_from_device(a, stream),
        stream.synchronize,
        a.__dlpack__,
        lambda: a.__cuda_array_interface__,
        lambda: device.borrow(a, stream),
        doomed.close,
    ):
        with ThreadPoolExecutor(1) as new_thread:
            new_thread.submit(call).result()
    assert rig.read(b) == [7]


def load_and_launch(cubins):
    rig = Rig(cubins)
    rig.launch("add_10", rig.upload([0], np.int32))


@pytest.mark.parametrize(
    ("capability", "image"), [(86, "sm_80"), (89, "sm_89"), (121, "sm_120"), (100, "compute_80")]
)
def test_a_card_gets_its_best_cubin_or_else_ptx(fake_driver, cubins, capability, image):
    run = fake_driver.run(load_and_launch, cubins, capability=capability)
    assert (run.log.images, run.kernels) == ([image], ["add_10"])


def test_kernels_built_only_for_other_cards_are_refused():
    assert Manifest(["sm_90a"], "sm_90a", {}).image_name("m", (9, 0)) == "m.sm_90a.cubin"
    for arch, card in [("sm_90", (8, 9)), ("sm_90a", (10, 0))]:
        with pytest.raises(DeviceUnavailable, match=f"built for {arch}.*FOXHUNT_ARCHS"):
            Manifest([arch], arch, {}).image_name("m", card)


@on_both_drivers
def test_the_packaged_kernels_load():
    folder = resources.files("foxhunt_rt") / "cubins"
    listed = {name for kernels in Manifest.read(folder).modules.values() for name in kernels}
    assert set(Device().load(folder)) == listed


@pytest.mark.fake
def test_a_manifest_that_is_not_the_images_own_is_refused(cubins, tmp_path):
    path = shutil.copytree(cubins, tmp_path / "copy") / "manifest.json"
    manifest = json.loads(path.read_text())
    manifest["modules"]["kernels"]["affine"][-1]["element"] = "int64"
    path.write_text(json.dumps(manifest))
    with pytest.raises(ValueError, match="disagree on parameter 'count' of kernel affine"):
        Device().load(path.parent)
    assert Log.so_far().calls.count("cuModuleUnload") == 1

    path.write_text(json.dumps(manifest | {"format_version": 99}))
    with pytest.raises(ValueError, match="another version"):
        Device().load(path.parent)


@pytest.mark.parametrize("name", ["DeviceSlice", "Event", "Graph", "Kernel", "Stream"])
def test_objects_that_wrap_a_handle_cannot_be_made_without_one(name):
    with pytest.raises(TypeError, match="cannot be constructed directly"):
        getattr(runtime, name)()
