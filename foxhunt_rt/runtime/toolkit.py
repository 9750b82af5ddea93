"""Finds and runs nvcc."""

import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Self

from foxhunt_rt.runtime.errors import BuildError

INSTALL = "pip install 'cuda-toolkit[nvcc,crt,nvvm,cudart,cccl,profiler]==13.0.*'"


@dataclass(frozen=True)
class Toolkit:
    nvcc: Path

    @classmethod
    def find(cls) -> Self:
        """Take the nvcc installed by pip, else that of CUDA_HOME, PATH or the usual place."""
        for candidate in (
            _nvcc_from_pip(),
            Path(home, "bin", "nvcc") if (home := os.environ.get("CUDA_HOME")) else None,
            shutil.which("nvcc"),
            "/usr/local/cuda/bin/nvcc",
        ):
            if candidate and Path(candidate).is_file():
                return cls(Path(candidate))
        raise BuildError(f"nvcc was not found: set CUDA_HOME to a CUDA 13 toolkit, or {INSTALL}")

    def run(self, *arguments: str | Path) -> subprocess.CompletedProcess[str]:
        command = [str(part) for part in (self.nvcc, *arguments)]
        result = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if result.returncode != 0:
            raise BuildError(f"{' '.join(command)}\n{result.stderr}")
        return result

    def include_dir(self) -> Path:
        """Ask nvcc where cuda.h is: its own path says nothing when it is a wrapper script."""
        plan = self.run("--dryrun", "-E", "-x", "cu", os.devnull).stderr
        for folder in re.findall(r'"-I([^"]+)"', plan):
            if Path(folder, "cuda.h").is_file():
                return Path(folder).resolve()
        raise BuildError(f"{self.nvcc} comes without cuda.h: {INSTALL}")


def _nvcc_from_pip() -> str | None:
    try:
        return str(metadata.distribution("nvidia-cuda-nvcc").locate_file("nvidia/cu13/bin/nvcc"))
    except metadata.PackageNotFoundError:
        return None
