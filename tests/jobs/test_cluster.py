import os
import signal
import sys

import dask
import pytest
from distributed import Client, LocalCluster

import foxhunt_rt
from faults.rig import files_of
from foxhunt_rt import InputError
from foxhunt_rt.jobs.cluster import _run_batch
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.results.job import JobResult
from support.runs import TINY, market

OPTIONS = TINY | {"epochs": 1, "seeds": 4, "device": "cpu"}


@pytest.fixture(scope="module")
def cluster():
    with LocalCluster(
        n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
    ) as cluster:
        yield cluster


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    foxhunt_rt.study(market(), folder := tmp_path_factory.mktemp("local"), **OPTIONS)
    return files_of(folder)


def test_workers_give_the_files_of_a_local_study(cluster, local, tmp_path):
    foxhunt_rt.study(market(), tmp_path, scheduler=cluster.scheduler_address, **OPTIONS)
    assert files_of(tmp_path) == local


def test_workers_give_the_files_of_a_local_search(cluster, tmp_path):
    options = TINY | {"epochs": 1, "trials": 4, "device": "cpu"}
    foxhunt_rt.tune(market(), tmp_path / "local", **options)
    foxhunt_rt.tune(market(), tmp_path / "far", scheduler=cluster.scheduler_address, **options)
    assert files_of(tmp_path / "far") == files_of(tmp_path / "local")
    assert (tmp_path / "far/fold-0/agent.safetensors").exists()


def test_killed_workers_lose_no_job(cluster, local, tmp_path, monkeypatch):
    with Client(cluster, set_as_default=False) as client:
        doomed = list(client.run(os.getpid).values())
    written, write = [], JobResult.write

    def write_and_kill(record, folder):
        write(record, folder)
        written.append(folder)
        while doomed:
            os.kill(doomed.pop(), signal.SIGKILL)

    monkeypatch.setattr(JobResult, "write", write_and_kill)
    foxhunt_rt.study(market(), tmp_path, scheduler=cluster.scheduler_address, **OPTIONS)
    assert (files_of(tmp_path), len(written)) == (local, 8)


def test_a_device_that_the_workers_lack_is_refused(cluster, tmp_path):
    with pytest.raises(InputError, match=r"worker .* cannot run .* cuda:999"):
        options = OPTIONS | {"device": "cuda:999"}
        foxhunt_rt.study(market(), tmp_path, scheduler=cluster.scheduler_address, **options)
    assert not list(tmp_path.iterdir())


def test_a_worker_of_another_version_that_joins_late_runs_nothing():
    with pytest.raises(InputError, match=r"A worker has foxhunt_rt .*, not 0\.0\.0"):
        _run_batch("0.0.0", "cpu", Universe.of(market()), [])


@pytest.mark.filterwarnings("ignore:Port 8787 is already in use")
def test_a_scheduler_that_has_gone_or_a_missing_extra_is_named(tmp_path, monkeypatch):
    with LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as gone:
        address = gone.scheduler_address
    impatient = dask.config.set({"distributed.comm.timeouts.connect": "0.2s"})
    with impatient, pytest.raises(InputError, match="No Dask scheduler answers"):
        foxhunt_rt.study(market(), tmp_path, scheduler=address, **OPTIONS)
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(InputError, match="pip install"):
        foxhunt_rt.study(market(), tmp_path, scheduler=address, **OPTIONS)
