"""The manifest: which images a build made, and the signature of each kernel in them."""

import json
import re
from dataclasses import asdict, dataclass, field
from importlib.resources.abc import Traversable
from typing import Literal, NamedTuple, Self

from foxhunt_rt.runtime.errors import BuildError, DeviceUnavailable

FILE_NAME = "manifest.json"
FORMAT_VERSION = 1

Passing = Literal["value", "pointer", "nullable"]


class Arch(NamedTuple):
    """A compilation target, such as sm_90. An `exact` one, such as sm_90a, suits one chip only."""

    capability: tuple[int, int]
    exact: bool

    @classmethod
    def parse(cls, name: str) -> Self:
        match = re.fullmatch(r"sm_(\d+)(\d)(a?)", name)
        if match is None:
            raise BuildError(f"{name!r} is not a target: write it like sm_90")
        return cls((int(match[1]), int(match[2])), bool(match[3]))

    def cubin_runs_on(self, card: tuple[int, int]) -> bool:
        return self.ptx_runs_on(card) and self.capability[0] == card[0]

    def ptx_runs_on(self, card: tuple[int, int]) -> bool:
        return self.capability == card if self.exact else self.capability <= card


@dataclass(frozen=True)
class Parameter:
    name: str
    passing: Passing
    element: str  # the type of the value or of the pointee, as dtypes.element_name spells it
    const: bool


@dataclass(frozen=True)
class Manifest:
    archs: list[str]  # every portable module has a cubin for each
    ptx_arch: str
    modules: dict[str, dict[str, list[Parameter]]]  # source file's stem -> kernel -> parameters
    exclusive: dict[str, str] = field(default_factory=dict)  # other modules, and their one target
    cuda: tuple[int, int] = (13, 0)  # nvcc's version; a manifest without it is from CUDA 13

    def modules_for(self, card: tuple[int, int]) -> list[str]:
        return [
            module
            for module in self.modules
            if module not in self.exclusive
            or Arch.parse(self.exclusive[module]).cubin_runs_on(card)
        ]

    def image_name(self, module: str, card: tuple[int, int]) -> str:
        """Name the file that suits a card best: the newest cubin that runs on it, else the PTX."""
        if module in self.exclusive:
            return cubin_name(module, self.exclusive[module])
        if cubins := [arch for arch in self.archs if Arch.parse(arch).cubin_runs_on(card)]:
            return cubin_name(module, max(cubins, key=Arch.parse))
        if Arch.parse(self.ptx_arch).ptx_runs_on(card):
            return ptx_name(module)
        raise DeviceUnavailable(
            f"the kernels were built for {', '.join(self.archs)}, and this card is "
            f"sm_{card[0]}{card[1]}: build them again with archs and FOXHUNT_ARCHS unset"
        )

    def require_driver(self, driver: tuple[int, int], card: tuple[int, int]) -> None:
        """A cubin needs a driver of its nvcc's major version, and PTX one of its minor too."""
        has_cubins = any(Arch.parse(arch).cubin_runs_on(card) for arch in self.archs)
        needed = (self.cuda[0], 0) if has_cubins else self.cuda
        if driver < needed:
            raise DeviceUnavailable(
                f"the NVIDIA driver supports CUDA {driver[0]}.{driver[1]}, and the kernels need "
                f"{needed[0]}.{needed[1]}: install a newer driver, or build them from source with "
                "FOXHUNT_NVCC set to the nvcc of the driver's CUDA version"
            )

    def to_json(self) -> str:
        return json.dumps({"format_version": FORMAT_VERSION, **asdict(self)}, indent=1) + "\n"

    @classmethod
    def read(cls, directory: Traversable) -> Self:
        fields = json.loads((directory / FILE_NAME).read_text())
        complete = fields.keys() >= cls.__dataclass_fields__.keys() - {"cuda"}
        if fields.get("format_version") != FORMAT_VERSION or not complete:
            raise ValueError(f"another version of foxhunt_rt built {directory}: build it again")
        modules = {
            module: {
                kernel: [Parameter(**parameter) for parameter in parameters]
                for kernel, parameters in kernels.items()
            }
            for module, kernels in fields["modules"].items()
        }
        major, minor = fields.get("cuda", cls.cuda)
        return cls(
            fields["archs"], fields["ptx_arch"], modules, fields["exclusive"], (major, minor)
        )


def cubin_name(module: str, arch: str) -> str:
    return f"{module}.{arch}.cubin"


def ptx_name(module: str) -> str:
    return f"{module}.ptx"
