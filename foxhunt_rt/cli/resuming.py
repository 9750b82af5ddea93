"""The command that resumes a run, a study or a search, and Ctrl-C for those."""

import os
import shlex
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor

_INTERRUPTED = 130  # as a shell reports SIGINT
_CLEAR_LINE_AND_SHOW_CURSOR = "\r\x1b[2K\x1b[?25h"


def resume_command(program: Sequence[str], arguments: Sequence[str]) -> str | None:
    """As it is typed into a shell, or None for a command that cannot be resumed."""
    match arguments:
        case ["train" | "study" | "tune" as command, *rest]:
            # It goes first, since after a `--` it would be taken for data.
            flag = [] if "--resume" in rest else ["--resume"]
            return shlex.join([*program, command, *flag, *rest])
    return None


def end_at_ctrl_c(work: Callable[[], object], resume: str) -> None:
    """Do `work`, but at Ctrl-C print `resume` and end the process at once.

    An exception would have to wait for a long read, a fit on another thread or a cluster. The files
    are proof against a kill, so nothing needs unwinding: this thread only listens.
    """
    with ThreadPoolExecutor(1, "foxhunt_rt-command") as thread:
        try:
            thread.submit(work).result()
        except KeyboardInterrupt:
            try:
                # Past `sys.stderr`, which a progress bar takes over and wraps.
                tidy = _CLEAR_LINE_AND_SHOW_CURSOR if os.isatty(2) else ""
                note = f"{tidy}Interrupted. What had finished is kept. To go on:\n{resume}\n"
                os.write(2, os.fsencode(note))
            finally:
                os._exit(_INTERRUPTED)
