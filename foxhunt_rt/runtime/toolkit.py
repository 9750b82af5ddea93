"""Finds and runs nvcc."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from importlib import metadata
from pathlib import Path
from typing import Self

from foxhunt_rt.runtime.errors import BuildError

INSTALL = "pip install 'cuda-toolkit[nvcc,crt,nvvm,cudart,cccl,profiler]==13.0.*'"
OLDEST = (12, 4)

_COMPILER_TOO_NEW = re.compile(r"gcc versions later than (\d+)")
_OLDEST_COMPILER = 11


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path

    @classmethod
    def find(cls) -> Self:
        """Take FOXHUNT_NVCC, else the nvcc of pip, CUDA_HOME, PATH or the usual place."""
        toolkit = cls(_chosen_nvcc() or _usual_nvcc())
        if toolkit.version < OLDEST:
            raise BuildError(
                f"{toolkit.nvcc} is from CUDA {_dotted(toolkit.version)}: set FOXHUNT_NVCC to one "
                f"from {_dotted(OLDEST)} or later, or unset it and {INSTALL}"
            )
        return toolkit

    @cached_property
    def banner(self) -> str:
        return self.run("--version").stdout

    @property
    def version(self) -> tuple[int, int]:
        if match := re.search(r"release (\d+)\.(\d+)", self.banner):
            return int(match[1]), int(match[2])
        raise BuildError(f"{self.nvcc} is not nvcc: set FOXHUNT_NVCC to it, or {INSTALL}")

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        """If nvcc refuses the system's g++ as too new, try again with an older one."""
        result = self._call(*arguments)
        if result.returncode != 0 and (refusal := _COMPILER_TOO_NEW.search(result.stderr)):
            result = self._call(f"-ccbin={_older_compiler(int(refusal[1]))}", *arguments)
        if result.returncode != 0:
            raise BuildError(f"{' '.join(result.args)}\n{result.stderr}")
        return result

    def _call(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command = [str(part) for part in (self.nvcc, *arguments)]
        try:
            return subprocess.run(command, capture_output=True, text=True, errors="replace")
        except OSError as error:
            raise BuildError(f"{self.nvcc} cannot be run: {error.strerror}") from None

    def include_dir(self) -> Path:
        """Ask nvcc where cuda.h is: its own path says nothing when it is a wrapper script."""
        plan = self.run("--verbose", "-E", "-x", "cu", os.devnull).stderr
        for folder in re.findall(r'"-I([^"]+)"', plan):
            if Path(folder, "cuda.h").is_file():
                return Path(folder).resolve()
        raise BuildError(f"{self.nvcc} comes without cuda.h: {INSTALL}")


def _chosen_nvcc() -> Path | None:
    if not (name := os.environ.get("FOXHUNT_NVCC")):
        return None
    if found := shutil.which(name):
        return Path(found).absolute()
    raise BuildError(f"FOXHUNT_NVCC is {name}, which is not a program: give the full path of nvcc")


def _usual_nvcc() -> Path:
    for candidate in (
        _nvcc_from_pip(),
        Path(home, "bin", "nvcc") if (home := os.environ.get("CUDA_HOME")) else None,
        shutil.which("nvcc"),
        "/usr/local/cuda/bin/nvcc",
    ):
        if candidate and Path(candidate).is_file():
            return Path(candidate)
    raise BuildError(f"nvcc was not found: set FOXHUNT_NVCC to its path, or {INSTALL}")


def _older_compiler(newest: int) -> str:
    for version in range(newest, _OLDEST_COMPILER - 1, -1):
        if found := shutil.which(f"g++-{version}"):
            return found
    raise BuildError(
        f"nvcc accepts g++ up to version {newest}, and this system's is newer: install an older "
        f"one beside it, as with `apt install g++-{newest}` or `dnf install gcc{newest}-c++`. "
        f"It is found on PATH as g++-{newest}; if it has another name, set NVCC_CCBIN to its path"
    )


def _dotted(version: tuple[int, int]) -> str:
    return "{}.{}".format(*version)


def _nvcc_from_pip() -> str | None:
    try:
        return str(metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13/bin/nvcc"))
    except metadata.PackageNotFoundError:
        return None
