import pytest

from cli.shell import foxhunt
from foxhunt_rt.cli import doctor
from foxhunt_rt.ops.devices import open_device

DOCTOR = ("-m", "foxhunt_rt", "doctor")


def test_a_sound_installation_passes_with_or_without_a_gpu():
    done = foxhunt("doctor")
    assert done.status == 0
    for words in ("foxhunt-rt ", "numpy ", "Driver: ", "built for sm_", "cpu: works"):
        assert words in done.stdout
    assert "not a T4" in " ".join(done.stdout.split())


@pytest.mark.gpu
def test_a_kernel_runs_on_the_gpu():
    assert "cuda:0: works" in foxhunt("doctor").stdout


def test_missing_kernels_are_a_fault(tmp_path, monkeypatch):
    monkeypatch.setattr(doctor, "files", lambda package: tmp_path)
    done = foxhunt("doctor")
    assert done.status == 1
    assert "Install foxhunt-rt again" in done.stdout


def test_a_stale_manifest_is_a_fault_with_a_remedy(tmp_path, monkeypatch):
    (tmp_path / "cubins").mkdir()
    (tmp_path / "cubins" / "manifest.json").write_text('{"format_version": 1, "modules": {}}')
    monkeypatch.setattr(doctor, "files", lambda package: tmp_path)
    done = foxhunt("doctor")
    assert done.status == 1
    assert "python build_cubins.py" in done.stdout


def test_cards_that_accept_a_launch_and_compute_nothing_are_a_fault(fake_driver):
    done = fake_driver.python(*DOCTOR, devices=2)
    assert (done.returncode, done.kernels) == (1, ["blend", "blend"])
    assert "cuda:1: a test operation gave a wrong result" in done.stdout


@pytest.mark.parametrize("machine", [{"version": 12020}, {"capability": 75}, {"devices": 0}])
def test_an_unusable_gpu_is_explained_and_leaves_the_cpu(fake_driver, machine):
    done = fake_driver.python(*DOCTOR, **machine)
    assert (done.returncode, done.kernels) == (0, [])
    assert "cuda:0: not available: " in done.stdout
    assert "also runs on the CPU" in done.stdout


def chosen_by_auto():
    return open_device("auto").reason


def test_auto_leaves_a_t4_for_the_cpu_and_says_why(fake_driver):
    reason = fake_driver.run(chosen_by_auto, capability=75).value
    assert reason.startswith("cpu, because")
    assert "sm_75, which has no bfloat16 tensor cores" in reason
