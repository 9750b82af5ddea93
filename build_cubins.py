"""Compile the package's kernels into cubins, PTX and a manifest of their signatures.

Run with no arguments, it refreshes the kernels of an editable install. FOXHUNT_ARCHS=sm_90
narrows the build to one card.
"""

import argparse
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent
sys.path.insert(0, str(ROOT))  # the package is not installed yet when pip runs this

from foxhunt_rt.runtime.compiler import Unit, build, chosen_archs  # noqa: E402
from foxhunt_rt.runtime.errors import BuildError  # noqa: E402
from foxhunt_rt.runtime.toolkit import Toolkit  # noqa: E402

# Round as NumPy does, so that both simulators touch the same stops; and alike in every kernel that
# takes part of a step.
EXACT = ["--fmad=false"]
THRIFTY = ["-Xptxas=--register-usage-level=3"]  # for kernels that would otherwise spill

# Every .cu file under cuda/, with any nvcc flags of its own.
SOURCES: dict[str, list[str]] = {
    "act_and_step.cu": EXACT,
    "adam.cu": [],
    "aux_backward.cu": [],
    "aux_forward.cu": [],
    "backtest.cu": EXACT + THRIFTY,
    "backtest_hopper.cu": EXACT,
    "backtest_step.cu": EXACT,
    "blend.cu": [],
    "bridge_copy.cu": [],
    "collect.cu": EXACT + THRIFTY,
    "collect_hopper.cu": EXACT,
    "draw_noise.cu": [],
    "forward.cu": EXACT,
    "forward_hopper.cu": EXACT,
    "gather.cu": EXACT,
    "look_up.cu": [],
    "pack.cu": [],
    "q_backward.cu": [],
    "sample.cu": [],
    "store.cu": [],
    "td_loss.cu": [],
    "weight_gradients.cu": [],
    "weight_gradients_hopper.cu": [],
}
HOPPER_ONLY = {Path(name).stem: "sm_90a" for name in SOURCES if name.endswith("_hopper.cu")}
TUNED_FOR = (13, 0)  # with another nvcc, a spill is a warning: the user could not mend it

CUDA = ROOT / "cuda"
SCRATCH = ROOT / "build" / "kernels"


def listed_sources() -> dict[Path, list[str]]:
    """Return SOURCES by path, having checked that no file was left out of it."""
    found = {path.relative_to(CUDA).as_posix() for path in CUDA.rglob("*.cu")}
    if unlisted := sorted(found - SOURCES.keys()):
        raise BuildError(f"add {', '.join(unlisted)} to SOURCES in build_cubins.py")
    return {CUDA / name: flags for name, flags in SOURCES.items()}


def generate_headers(folder: Path) -> Path:
    """Write the headers that carry Python's constants into C++, and return their folder."""
    from foxhunt_rt.ops.cuda.header import render

    folder.mkdir(parents=True, exist_ok=True)
    for name, text in render().items():
        (folder / name).write_text(text)
    return folder


def include_dir() -> Path:
    """An install asks this first, so here it learns whether nvcc works at all."""
    try:
        return Toolkit.find().include_dir()
    except BuildError as error:
        raise BuildError(
            f"{error}\nTo do without a GPU and nvcc, set FOXHUNT_CPU_ONLY=1 and install again."
        ) from None


def print_resources(units: list[Unit]) -> None:
    print(f"{'kernel':<44}{'target':>8}{'registers':>11}{'static shared':>15}{'stack':>7}")
    for unit in units:
        for kernel, use in sorted(unit.resources.items()):
            print(f"{kernel:<44}{unit.arch:>8}{use.registers:>11}{use.shared:>15}{use.stack:>7}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--output", type=Path, default=ROOT / "foxhunt_rt" / "cubins")
    parser.add_argument(
        "--resources", action="store_true", help="print each kernel's registers and memory"
    )
    parser.add_argument(
        "--print-include-dir", action="store_true", help="print the folder of cuda.h and stop"
    )
    parser.add_argument("--headers", type=Path, help="write the generated headers there and stop")
    options = parser.parse_args()

    if options.print_include_dir:
        print(include_dir())
        return
    if options.headers:
        generate_headers(options.headers)
        return
    units = build(
        listed_sources(),
        options.output,
        scratch=SCRATCH,
        include_dirs=[CUDA, generate_headers(SCRATCH / "include")],
        archs=chosen_archs(),
        exclusive=HOPPER_ONLY,
        strict=Toolkit.find().version == TUNED_FOR,
    )
    for unit in units:
        sys.stderr.write(unit.warnings)
    if options.resources:
        print_resources(units)
    print(f"{sum(unit.compiled for unit in units)} of {len(units)} cubins compiled")


if __name__ == "__main__":
    try:
        main()
    except BuildError as error:
        sys.exit(f"error: {error}")
