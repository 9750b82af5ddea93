"""The peak memory that one more bar costs `train` and `backtest` on the CPU.

It is the slope between two sizes of data, each in a new process, with the default settings but for
the amount of training. Beside it is what the check of memory asks for.
"""

import argparse
import contextlib
import io
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

from scale import in_new_process, peak_bytes

BRIEFLY = ["--epochs=1", "--set=cycles_per_epoch=1", "--set=updates_per_cycle=2"]


def write_bars(path: Path, count: int) -> None:
    """With an edge, so that there is a forecast to keep."""
    from foxhunt_rt.market.synthetic import planted_market

    planted_market("drift", count, seed=0, ic=0.3).bars.to_frame().to_parquet(path, index=False)


def measure(arguments: list[str]) -> tuple[int, int, int]:
    """The process's bytes when its memory is checked, what the check asks for, and the peak."""
    from foxhunt_rt.cli.main import main
    from foxhunt_rt.ops.reference.device import ReferenceOps

    def run() -> str:
        with (
            contextlib.redirect_stdout(io.StringIO()),
            contextlib.redirect_stderr(io.StringIO()) as errors,
            contextlib.suppress(SystemExit),
        ):
            main([*arguments, "--device=cpu"])
        return errors.getvalue()

    held = []

    def free_bytes(ops: ReferenceOps) -> int:
        status = Path("/proc/self/status").read_text().split()
        held.append(1024 * int(status[status.index("VmRSS:") + 1]))
        return 1 << 50 if len(held) == 1 else 0

    with patch.object(ReferenceOps, "free_bytes", free_bytes):
        if "Error" in (errors := run()):
            raise RuntimeError(errors)
        peak = peak_bytes()
        arguments[-1] += "-refused"  # another --out, and no free memory, so that it states its need
        with patch("foxhunt_rt.jobs.capacity._size", str):
            asked = int(run().split(" needs ")[1].split()[0])
    return held[0], asked, peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bars", type=int, nargs=2, default=[300_000, 900_000])
    counts = parser.parse_args().bars
    print(f"{'MB':<10}{'bars':>12}{'held':>8}{'asked':>8}{'taken':>8}{'peak':>8}")
    with TemporaryDirectory() as scratch:
        folder = Path(scratch)
        for count in counts:
            in_new_process(write_bars, folder / f"{count}.parquet", count)
        agent = f"{folder}/train-{counts[0]}/fold-0/agent.safetensors"
        for command, given in {"train": BRIEFLY, "backtest": [agent]}.items():
            rows = []
            for count in counts:
                line = [*given, f"{folder}/{count}.parquet", f"--out={folder}/{command}-{count}"]
                held, asked, peak = in_new_process(measure, [command, *line])
                rows.append(row := (held, asked, peak - held, peak))
                print(f"{command:<10}{count:12,}", *(f"{each / 1e6:7.0f}" for each in row))
            slopes = ((b - a) / (counts[1] - counts[0]) for a, b in zip(*rows, strict=True))
            print(f"{'  bytes a bar':<22}", *(f"{each:7.0f}" for each in slopes), flush=True)


if __name__ == "__main__":
    main()
