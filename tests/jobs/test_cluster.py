import os
import re
import sys
from collections import Counter
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import dask
import pytest
from distributed import Client, LocalCluster

import foxhunt_rt
from faults.rig import PATIENCE, files_of
from foxhunt_rt import InputError
from foxhunt_rt.jobs import remote
from foxhunt_rt.jobs.observer import Observer
from foxhunt_rt.jobs.roster import Roster
from foxhunt_rt.market.universe import Universe
from foxhunt_rt.results.method import METHOD
from jobs.faulty_worker import STICKY
from support.runs import TINY, market

OPTIONS = TINY | {"epochs": 1, "seeds": 4, "device": "cpu"}


@pytest.fixture(scope="module")
def orders(tmp_path_factory):
    return tmp_path_factory.mktemp("trouble")


@pytest.fixture(scope="module")
def cluster(orders):
    with LocalCluster(
        n_workers=2,
        threads_per_worker=4,
        host="127.0.0.1",
        dashboard_address=None,
        preload=[str(Path(__file__).with_name("faulty_worker.py"))],
        env={"TROUBLE": str(orders)},
    ) as cluster:
        yield cluster


@pytest.fixture
def trouble(orders):
    def order(*names, queues=1):
        for path in orders.iterdir():
            path.unlink()
        for name in names:
            (orders / name).touch()
        (orders / "queues").write_text(str(queues))

    yield order
    order()


def processes_of(cluster):
    """Once both are there."""
    with Client(cluster, set_as_default=False) as client:
        client.wait_for_workers(2, PATIENCE)
        return set(client.run(os.getpid).values())


@pytest.fixture(scope="module")
def local(tmp_path_factory):
    foxhunt_rt.study(market(), folder := tmp_path_factory.mktemp("local"), **OPTIONS)
    return files_of(folder)


def test_workers_give_the_files_of_a_local_search(cluster, tmp_path):
    options = TINY | {"epochs": 1, "trials": 2, "device": "cpu", "final": True}
    foxhunt_rt.tune(market(), tmp_path / "local", **options)
    foxhunt_rt.tune(market(), tmp_path / "far", scheduler=cluster.scheduler_address, **options)
    assert files_of(tmp_path / "far") == files_of(tmp_path / "local")
    assert (tmp_path / "far/final/agent.safetensors").exists()


def test_a_worker_that_faults_or_dies_is_replaced_and_loses_no_job(
    cluster, local, trouble, tmp_path, caplog
):
    before = processes_of(cluster)
    trouble("once-off-0", "crash-off-1")
    foxhunt_rt.study(market(), tmp_path, scheduler=cluster.scheduler_address, **OPTIONS)
    assert files_of(tmp_path) == local
    assert before.isdisjoint(processes_of(cluster))
    for cause in ("the process must restart", "its process has ended"):
        assert f"{cause}. 1 job will run again" in caplog.text


def test_a_job_that_keeps_faulting_fails_alone_and_not_those_that_shared_its_process(
    cluster, local, trouble, tmp_path, caplog
):
    trouble("fault-off-0", queues=2)
    study = foxhunt_rt.study(market(), tmp_path, scheduler=cluster.scheduler_address, **OPTIONS)
    assert "2 jobs will run again" in caplog.text
    (failure,) = study["failures"]
    assert (failure["seed"], "a fault on both of its tries" in failure["error"]) == (0, True)
    others = {path: held for path, held in files_of(tmp_path).items() if len(path.parts) > 1}
    assert len(others) == 7 * 4 and others.items() < local.items()


def test_a_worker_with_several_threads_takes_one_batch_at_a_time(
    cluster, local, trouble, tmp_path, monkeypatch
):
    out, submit, most = [], Client.submit, Counter()

    def counted(client, function, *given, **options):
        future = submit(client, function, *given, **options)
        if function is remote.work:
            out.append((*options["workers"], future))
        most.update(Counter(address for address, each in out if not each.done()) - most)
        return future

    processes_of(cluster)
    trouble("meet")
    monkeypatch.setattr(Client, "submit", counted)
    foxhunt_rt.study(market(), tmp_path, scheduler=cluster.scheduler_address, **OPTIONS)
    assert (files_of(tmp_path), [*most.values()]) == (local, [1, 1])


def test_a_late_worker_with_another_release_fails_no_job(cluster, local, tmp_path, monkeypatch):
    def age():
        remote.METHOD, Universe.__setstate__ = 0, lambda *_: 1 / 0

    def mend():
        remote.METHOD = METHOD
        del Universe.__setstate__

    processes_of(cluster)
    with Client(cluster, set_as_default=False) as client:
        stranger, submit, nthreads, looks = (
            max(client.nthreads()),
            Client.submit,
            Client.nthreads,
            [],
        )

        def late(client):
            looks.append(client)
            return {key: 4 for key in nthreads(client) if key != stranger or len(looks) > 1}

        def to_the_idlest(client, *given, workers=(stranger,), **options):
            return submit(client, *given, workers=[*workers], **options)

        monkeypatch.setattr(Client, "nthreads", late)
        monkeypatch.setattr(Client, "submit", to_the_idlest)
        client.run(age, workers=[stranger])
        try:
            foxhunt_rt.study(market(), tmp_path, scheduler=cluster.scheduler_address, **OPTIONS)
        finally:
            client.run(mend, workers=[stranger])
    assert files_of(tmp_path) == local


@pytest.mark.parametrize("loss", ["has gone", "has forgotten the work"])
def test_a_lost_scheduler_stops_the_work_and_fails_no_job(cluster, tmp_path, monkeypatch, loss):
    submit = Client.submit

    def doomed(client, function, *given, **options):
        future = submit(client, function, *given, **options)
        if function is remote.work:  # as a client does once it gives up, or has reconnected
            client.close() if loss == "has gone" else future.cancel()
        return future

    monkeypatch.setattr(Client, "submit", doomed)
    with pytest.raises(RuntimeError, match=r"scheduler at .* has gone.* add --resume"):
        foxhunt_rt.study(market(), tmp_path, scheduler=cluster.scheduler_address, **OPTIONS)
    assert [path.name for path in tmp_path.iterdir()] == ["plan.json"]


def test_a_device_that_the_workers_lack_is_refused(cluster, tmp_path):
    with pytest.raises(InputError, match=r"worker .* cannot run .* cuda:999"):
        options = OPTIONS | {"device": "cuda:999"}
        foxhunt_rt.study(market(), tmp_path, scheduler=cluster.scheduler_address, **options)
    assert not list(tmp_path.iterdir())


def test_workers_of_another_release_or_device_are_given_no_jobs(cluster, monkeypatch):
    processes_of(cluster)
    with Client(cluster, set_as_default=False) as client:
        roster = Roster(client, "cpu", Observer())
        roster.hardware = {"NVIDIA H100"}
        assert "its device is cpu, not NVIDIA H100" in roster.update()[0]
        assert (roster.workers, roster.update()) == ({}, [])

        monkeypatch.setattr(remote, "METHOD", 0)
        assert re.search(r"\(method 0\): it has", Roster(client, "cpu", Observer()).update()[0])


def test_a_worker_that_is_found_faulted_is_named_and_replaced(caplog):
    client = Mock(nthreads=lambda: {"there": 1})
    client.run.return_value = {"there": RuntimeError(STICKY)}
    roster = Roster(client, "cuda", Observer())
    assert (roster.update(), roster.workers) == ([], {})
    assert client.sync.call_args.kwargs["workers"] == ["there"]
    assert f"The worker there is lost: {STICKY}." in caplog.text


@pytest.mark.fake(devices=4)
def test_a_worker_counts_the_cards_that_it_would_leave_idle():
    worker = SimpleNamespace(nanny=None, address="here")
    cards = [
        remote.survey(remote.release(), name, worker).cards for name in ("cuda", "cuda:1", "cpu")
    ]
    assert cards == [4, 1, 1]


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
