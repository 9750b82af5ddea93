"""For benchmarks that run many processes on one card."""

import logging

from cuda.bindings import driver


def share_the_card(device: str) -> None:
    logging.getLogger("foxhunt_rt").setLevel(logging.ERROR)
    if device == "cuda":
        # Processes take turns on the card. Threads that spun meanwhile would starve the host.
        driver.cuInit(0)
        driver.cuDevicePrimaryCtxSetFlags(0, int(driver.CUctx_flags.CU_CTX_SCHED_BLOCKING_SYNC))
