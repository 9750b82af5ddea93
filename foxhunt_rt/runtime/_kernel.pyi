from typing import Any, TypeAlias, final

import numpy as np

from foxhunt_rt.runtime._launch_config import LaunchConfig
from foxhunt_rt.runtime._slice import DeviceSlice
from foxhunt_rt.runtime._stream import Stream

_Argument: TypeAlias = DeviceSlice | float | np.integer[Any] | np.floating[Any] | np.bool_ | None

@final
class Kernel:
    @property
    def name(self) -> str: ...
    @property
    def can_start_early(self) -> bool: ...
    def launch(self, /, config: LaunchConfig, stream: Stream, *args: _Argument) -> None: ...
