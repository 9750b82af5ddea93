import numpy  # noqa: F401
from threadpoolctl import threadpool_info, threadpool_limits

from foxhunt_rt.jobs.blas import one_blas_thread


def threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def test_runs_that_overlap_keep_the_limit_until_the_last_ends():
    first, second = one_blas_thread(), one_blas_thread()
    with threadpool_limits(2, "blas"):
        first.__enter__()
        with second:
            first.__exit__(None, None, None)
            assert threads() == {1}
        assert threads() == {2}
