from collections import Counter

import pytest

from foxhunt_rt.jobs.backlog import Backlog


@pytest.mark.parametrize("guilty", [{0}, {23}, {5, 6, 30}])
def test_only_the_jobs_that_cause_faults_fail_and_each_has_two_tries_alone(guilty):
    backlog, finished, failed, alone = Backlog(40, 24), [], [], Counter()
    while backlog:
        batch = backlog.take("only", {"only"})
        alone.update(batch.jobs if len(batch.jobs) == 1 else ())
        if guilty.isdisjoint(batch.jobs):
            finished += batch.jobs
        elif not backlog.retry(batch, batch.jobs, "only"):
            failed += batch.jobs
    assert (set(failed), sorted(finished + failed)) == (guilty, list(range(40)))
    assert {job for job, tries in alone.items() if tries > 1} == guilty
    assert max(alone.values()) == 2


def test_a_job_that_was_left_over_from_a_shared_fault_is_not_blamed_for_it():
    backlog = Backlog(2, 2)
    assert backlog.retry(backlog.take("a", "a"), [1], "a")
    assert backlog.retry(backlog.take("a", "a"), [1], "a")
    assert not backlog.retry(backlog.take("a", "a"), [1], "a")


def test_a_second_try_waits_for_another_seat_so_that_a_bad_card_fails_no_job():
    backlog, seats = Backlog(1, 1), {"bad", "good"}
    backlog.retry(backlog.take("bad", seats), [0], "bad")
    assert backlog.take("bad", seats) is None
    assert backlog.take("good", seats).jobs == [0]
