"""Compiles .cu files into a folder that `Device.load` can read."""

import hashlib
import json
import os
import re
import shutil
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from foxhunt_rt.runtime.errors import BuildError
from foxhunt_rt.runtime.manifest import Arch, Manifest, Parameter, cubin_name, ptx_name
from foxhunt_rt.runtime.signatures import read_signatures
from foxhunt_rt.runtime.toolkit import Toolkit

DEFAULT_ARCHS = ("sm_80", "sm_89", "sm_90", "sm_120")
FLAGS = ("-std=c++20", "-lineinfo")


class Resources(NamedTuple):
    """What a kernel uses: registers and stack bytes a thread, static shared bytes a block."""

    registers: int
    shared: int
    stack: int


@dataclass(frozen=True)
class Unit:
    """One source, compiled for one target."""

    module: str
    arch: str
    ptx: Path
    cubin: Path
    signatures: dict[str, list[Parameter]]
    resources: dict[str, Resources]
    warnings: str
    compiled: bool  # False if an earlier build's result was still good


def build(
    sources: Mapping[Path, Sequence[str]],
    output: Path,
    *,
    scratch: Path,
    include_dirs: Sequence[Path] = (),
    archs: Sequence[str] = DEFAULT_ARCHS,
    exclusive: Mapping[str, str] | None = None,
) -> list[Unit]:
    """Compile each source, with its own extra flags, for each target, and fill `output`.

    `exclusive` gives, by file stem, the sources that suit one chip alone, with a target such as
    sm_90a. They are built if `archs` has that chip, and are loaded on no other.

    What has not changed since the last build in `scratch` is not compiled again. A build that
    fails leaves `output` as it was.
    """
    archs = sorted(set(archs), key=Arch.parse)
    chips = {Arch.parse(arch).capability for arch in archs}
    exclusive = exclusive or {}
    wanted = {
        stem: arch for stem, arch in exclusive.items() if Arch.parse(arch).capability in chips
    }
    targets = {stem: [wanted[stem]] if stem in wanted else [] for stem in exclusive}
    _require_unique("source name", [source.stem for source in sources])
    toolkit = Toolkit.find()
    common = [*FLAGS, *(f"-I{folder}" for folder in include_dirs)]
    scratch.mkdir(parents=True, exist_ok=True)

    with ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        jobs = [
            pool.submit(_compile, toolkit, source, arch, [*common, *flags], scratch)
            for source, flags in sources.items()
            for arch in targets.get(source.stem, archs)
        ]
        try:
            units = [job.result() for job in jobs]
        finally:
            pool.shutdown(cancel_futures=True)

    # The oldest target's PTX runs on the most cards.
    manifest = Manifest(archs, archs[0], _signatures_by_module(units), wanted)
    _publish(units, manifest, output)
    return units


def _compile(toolkit: Toolkit, source: Path, arch: str, flags: list[str], scratch: Path) -> Unit:
    flags = [*flags, f"-arch={arch}"]
    ptx, cubin, stamp = (scratch / f"{source.stem}.{arch}.{end}" for end in ("ptx", "cubin", "log"))

    # The preprocessed text covers the source and exactly the headers that it includes.
    preprocessed = toolkit.run(*flags, "-E", source).stdout
    inputs = json.dumps([toolkit.run("--version").stdout, flags, preprocessed])
    digest = hashlib.sha256(inputs.encode()).hexdigest()

    complete = ptx.exists() and cubin.exists() and stamp.exists()
    stale = not (complete and stamp.read_text().startswith(digest))
    warnings = ""
    if stale:
        stamp.unlink(missing_ok=True)
        warnings = toolkit.run(*flags, "-ptx", source, "-o", ptx).stderr
        log = toolkit.run(*flags, "-cubin", "--resource-usage", ptx, "-o", cubin).stderr
        stamp.write_text(f"{digest}\n{log}")

    try:
        signatures = read_signatures(ptx.read_text(), preprocessed)
        resources = _read_resources(stamp.read_text())
    except BuildError as error:
        raise BuildError(f"{source.name} for {arch}: {error}") from None
    return Unit(source.stem, arch, ptx, cubin, signatures, resources, warnings, compiled=stale)


def _read_resources(log: str) -> dict[str, Resources]:
    """Parse ptxas's report, and refuse any function that spills or whose wgmma it had to slow."""
    spills = r"properties for (\S+)\n.* ([1-9]\d*) bytes spill stores"
    if spill := re.search(spills, log):
        raise BuildError(
            f"{spill[1]} spills {spill[2]} bytes of registers: "
            "keep fewer values live, or loosen its __launch_bounds__"
        )

    if serialised := re.search(r"Potential Performance Loss: (.*)", log):
        raise BuildError(serialised[1])

    def number(pattern: str, report: str) -> int:
        return int(match[1]) if (match := re.search(pattern, report)) else 0

    return {
        report.partition("'")[0]: Resources(
            registers=number(r"(\d+) registers", report),
            shared=number(r"(\d+) bytes smem", report),
            stack=number(r"(\d+) bytes stack frame", report),
        )
        for report in log.split("Compiling entry function '")[1:]
    }


def _signatures_by_module(units: list[Unit]) -> dict[str, dict[str, list[Parameter]]]:
    modules: dict[str, dict[str, list[Parameter]]] = {}
    for unit in units:
        if modules.setdefault(unit.module, unit.signatures) != unit.signatures:
            raise BuildError(f"{unit.module} must export the same kernels for every target")
    _require_unique("kernel", [kernel for kernels in modules.values() for kernel in kernels])
    return modules


def _require_unique(what: str, names: list[str]) -> None:
    for name, count in Counter(names).items():
        if count > 1:
            raise BuildError(f"the {what} {name} occurs {count} times: rename all but one")


def _publish(units: list[Unit], manifest: Manifest, output: Path) -> None:
    output.mkdir(parents=True, exist_ok=True)
    images = {cubin_name(unit.module, unit.arch): unit.cubin for unit in units}
    images |= {ptx_name(unit.module): unit.ptx for unit in units if unit.arch == manifest.ptx_arch}
    for leftover in output.iterdir():
        if leftover.suffix in (".cubin", ".ptx") and leftover.name not in images:
            leftover.unlink()
    for name, image in images.items():
        shutil.copyfile(image, output / name)
    manifest.write(output)
