import errno
import threading

import pytest

import foxhunt_rt
from faults.rig import PATIENCE, files_of
from foxhunt_rt.jobs import dispatch
from foxhunt_rt.ops.reference.device import ReferenceOps
from foxhunt_rt.report import write_report
from foxhunt_rt.results import table
from foxhunt_rt.results.job import JobResult
from foxhunt_rt.results.tables import Tables
from support.runs import TINY, market

ARMS = {"units": {}, "risk": {"sizing": "risk"}}


def study(out, **changes):
    settings = TINY | {"epochs": 1, "folds": 2, "seeds": 3, "arms": ARMS} | changes
    foxhunt_rt.study(market(), out, device="cpu", **settings)
    return files_of(out)


@pytest.fixture(scope="module")
def in_turn(tmp_path_factory):
    """The files of a study that took one job at a time, with the report made from those alone."""
    study(out := tmp_path_factory.mktemp("study"))
    write_report(out)
    return files_of(out)


@pytest.fixture
def side_by_side(monkeypatch):
    monkeypatch.setattr(ReferenceOps, "useful_queues", 3)


@pytest.fixture
def folders_read(monkeypatch):
    folders, read = [], Tables.read
    monkeypatch.setattr(Tables, "read", lambda *given: folders.append(given[0]) or read(*given))
    return folders


def test_jobs_are_written_side_by_side_and_no_table_is_read_back(
    in_turn, side_by_side, folders_read, tmp_path, monkeypatch
):
    write, both = JobResult.write, threading.Barrier(2, timeout=PATIENCE)

    def together(result, folder):
        if folder.match("arm-0/seed-0/*"):
            both.wait()
        write(result, folder)

    monkeypatch.setattr(JobResult, "write", together)
    assert (study(tmp_path), folders_read) == (in_turn, [])


def test_jobs_that_end_before_their_seeds_turn_are_read_back_once(
    in_turn, folders_read, tmp_path, monkeypatch
):
    run = dispatch.run_batch

    def backwards(*given):
        yield from reversed([*run(*given)])

    monkeypatch.setattr(dispatch, "run_batch", backwards)
    assert study(tmp_path) == in_turn
    assert sorted(folders_read) == sorted(tmp_path.glob("arm-*/seed-[12]/fold-*"))


def test_a_write_that_fails_stops_the_jobs_under_way(side_by_side, tmp_path, monkeypatch):
    def full(result, folder):
        raise OSError(errno.ENOSPC, "The disk is full")

    monkeypatch.setattr(JobResult, "write", full)
    arms = {"quick": {}, "endless": {"cycles_per_epoch": 100_000}}
    with pytest.raises(OSError, match="The disk is full"):
        study(tmp_path, arms=arms, seeds=1, folds=1)


def test_a_write_that_fails_beside_others_ends_the_study_which_then_resumes(
    in_turn, side_by_side, tmp_path, monkeypatch
):
    write = table.pq.write_table

    def full(content, draft, **options):
        if draft.match("arm-0/seed-1/fold-1/*"):
            raise OSError(errno.ENOSPC, "full")
        write(content, draft, **options)

    with monkeypatch.context() as disk, pytest.raises(OSError, match=r"seed-1/fold-1.*No space"):
        disk.setattr(table.pq, "write_table", full)
        study(tmp_path)
    assert not [each for each in threading.enumerate() if "foxhunt_rt-writer" in each.name]
    assert study(tmp_path, resume=True) == in_turn
