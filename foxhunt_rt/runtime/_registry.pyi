from collections.abc import Callable, Mapping
from typing import Any, TypeAlias, TypeVar, final

import numpy as np
from numpy.typing import NDArray

from foxhunt_rt.runtime._slice import DeviceSlice
from foxhunt_rt.runtime._stream import Stream

_Buffer: TypeAlias = NDArray[Any] | DeviceSlice
_B = TypeVar("_B", bound=_Buffer)

@final
class FoldResetRegistry:
    @property
    def buffers(self) -> Mapping[str, _Buffer]: ...
    def fill(self, name: str, buffer: _B, value: float | np.number[Any] | np.bool_) -> _B: ...
    def reinitialise(self, name: str, buffer: _B, make: Callable[[], NDArray[Any]]) -> _B: ...
    def keep(self, name: str, buffer: _B) -> _B: ...
    def reset(self, stream: Stream | None = None) -> None: ...
