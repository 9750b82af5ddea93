import pytest

from foxhunt_rt.ops.host import free_host_bytes


@pytest.mark.parametrize(
    ("job", "step", "free"), [("max", "max", 8192), ("5000", "max", 2500), ("5000", "3100", 600)]
)
def test_free_memory_is_the_least_that_the_machine_and_any_cgroup_leave(tmp_path, job, step, free):
    files = {
        "proc/meminfo": "MemTotal: 99 kB\nMemFree: 1 kB\nMemAvailable: 8 kB",
        "proc/self/cgroup": "0::/job/step",
    }
    for group, limit in {"job": job, "job/step": step}.items():
        files[f"sys/fs/cgroup/{group}/memory.max"] = limit
        files[f"sys/fs/cgroup/{group}/memory.current"] = "3000"
        files[f"sys/fs/cgroup/{group}/memory.stat"] = "anon 2000\ninactive_file 500"
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(f"{text}\n")
    assert free_host_bytes(tmp_path) == free
