"""Compiles .cu files into a folder that `Device.load` can read."""

import hashlib
import json
import os
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from foxhunt_rt.runtime.errors import BuildError
from foxhunt_rt.runtime.manifest import FILE_NAME, Arch, Manifest, Parameter, cubin_name, ptx_name
from foxhunt_rt.runtime.signatures import read_signatures, unexported
from foxhunt_rt.runtime.toolkit import Toolkit

DEFAULT_ARCHS = ("sm_80", "sm_89", "sm_90", "sm_120")
SIGNATURE_HEADER = Path(__file__).with_name("include") / "signature.cuh"
FLAGS = ("-std=c++20", "-lineinfo", f"-I{SIGNATURE_HEADER.parent}")
FLAG_VARIABLES = ("NVCC_PREPEND_FLAGS", "NVCC_APPEND_FLAGS")  # nvcc reads these itself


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


def chosen_archs() -> Sequence[str]:
    """Those of FOXHUNT_ARCHS, or else the default ones that nvcc knows."""
    if named := os.environ.get("FOXHUNT_ARCHS", "").replace(",", " ").split():
        return named
    known = Toolkit.find().run("--list-gpu-code").stdout.split()
    return [arch for arch in DEFAULT_ARCHS if arch in known]


def build(
    sources: Mapping[Path, Sequence[str]],
    output: Path,
    *,
    scratch: Path,
    include_dirs: Sequence[Path] = (),
    archs: Sequence[str] = DEFAULT_ARCHS,
    exclusive: Mapping[str, str] | None = None,
    strict: bool = True,
) -> list[Unit]:
    """Compile each source, with its own extra flags, for each target, and fill `output`.

    `exclusive` gives, by file stem, the sources that suit one chip alone, with a target such as
    sm_90a. They are built if `archs` has that chip, and are loaded on no other.

    Unless `strict` is off, code that ptxas had to slow is an error and not a warning.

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
            pool.submit(_compile, toolkit, source, arch, [*common, *flags], scratch, strict)
            for source, flags in sources.items()
            for arch in targets.get(source.stem, archs)
        ]
        try:
            units = [job.result() for job in jobs]
        finally:
            pool.shutdown(cancel_futures=True)

    # The oldest target's PTX runs on the most cards.
    manifest = Manifest(archs, archs[0], _signatures_by_module(units), wanted, toolkit.version)
    _publish(units, manifest, output)
    return units


def _compile(
    toolkit: Toolkit, source: Path, arch: str, flags: list[str], scratch: Path, strict: bool
) -> Unit:
    flags = [*flags, f"-arch={arch}"]
    ptx, cubin, stamp = (scratch / f"{source.stem}.{arch}.{end}" for end in ("ptx", "cubin", "log"))

    # The preprocessed text covers the source and exactly the headers that it includes.
    preprocessed = toolkit.run(*flags, "-E", source).stdout
    tools = [toolkit.banner, SIGNATURE_HEADER.read_text()]
    tools += [f"{name}={os.environ[name]}" for name in FLAG_VARIABLES if name in os.environ]
    inputs = json.dumps([*tools, flags, preprocessed])
    digest = hashlib.sha256(inputs.encode()).hexdigest()

    complete = ptx.exists() and cubin.exists() and stamp.exists()
    stale = not (complete and stamp.read_text().startswith(digest))
    warnings = ""
    if stale:
        stamp.unlink(missing_ok=True)
        warnings = _write_ptx(toolkit, source, flags, ptx)
        log = toolkit.run(*flags, "-cubin", "--resource-usage", ptx, "-o", cubin).stderr
        for line in log.splitlines():
            if line.startswith("ptxas warning") and line not in warnings:
                warnings += f"{source.name}: {line}\n"
        stamp.write_text(f"{digest}\n{log}")

    log = stamp.read_text()
    try:
        signatures = read_signatures(ptx.read_text(), preprocessed)
        if slowdown := _slowdown(log):
            if strict:
                raise BuildError(slowdown)
            warnings += f"{source.name}: {slowdown}\n"
    except BuildError as error:
        raise BuildError(f"{source.name} for {arch}: {error}") from None
    resources = _read_resources(log)
    return Unit(source.stem, arch, ptx, cubin, signatures, resources, warnings, compiled=stale)


def _write_ptx(toolkit: Toolkit, source: Path, flags: list[str], ptx: Path) -> str:
    """Compile so that every kernel's signature is recorded, and return nvcc's warnings."""
    warnings = toolkit.run(*flags, "-ptx", source, "-o", ptx).stderr
    # Only the compiler knows which kernels there are, so exporting them takes a second pass.
    if kernels := unexported(ptx.read_text()):
        wrapper = ptx.with_suffix(".cu")
        # The header goes first, out of reach of the source's macros. A link is not followed, since
        # that would change where the source's own headers are looked for.
        lines = [f'#include "{SIGNATURE_HEADER}"', f'#include "{source.absolute()}"']
        for kernel in kernels:  # nvcc gives an error's place as a file, so that names the kernel
            lines += [f'#line 1 "kernel {kernel}"', f"EXPORT_KERNEL({kernel});"]
        wrapper.write_text("\n".join(lines) + "\n")
        try:
            toolkit.run(*flags, "-ptx", wrapper, "-o", ptx)
        except BuildError as error:
            raise BuildError(
                f"{source.name}: a signature could not be recorded. A kernel takes only numbers, "
                "and pointers to numbers or structs. One inside a namespace needs "
                f"EXPORT_KERNEL(its_name); there, from signature.cuh.\n{error}"
            ) from None
    return warnings


def _slowdown(log: str) -> str | None:
    """Find in ptxas's report a function that spills, or whose wgmma it had to serialise."""
    if spill := re.search(r"properties for (\S+)\n.* ([1-9]\d*) bytes spill stores", log):
        return (
            f"{spill[1]} spills {spill[2]} bytes of registers: "
            "keep fewer values live, or loosen its __launch_bounds__"
        )
    serialised = re.search(r"Potential Performance Loss: (.*)", log)
    return serialised[1] if serialised else None


def _read_resources(log: str) -> dict[str, Resources]:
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
        _write_whole(output / name, image.read_bytes())
    _write_whole(output / FILE_NAME, manifest.to_json().encode())


def _write_whole(path: Path, data: bytes) -> None:
    """Another process may be loading the folder, and the driver trusts an image to be complete."""
    partial = path.with_name(f"{path.name}.partial")
    partial.write_bytes(data)
    partial.replace(path)
