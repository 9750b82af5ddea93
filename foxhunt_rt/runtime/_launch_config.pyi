from typing import SupportsIndex, TypeAlias, final

_Extent: TypeAlias = SupportsIndex | tuple[SupportsIndex, ...]

@final
class LaunchConfig:
    def __init__(
        self,
        grid: _Extent,
        block: _Extent,
        shared_bytes: SupportsIndex = 0,
        *,
        early_start: bool = False,
    ) -> None: ...
    @property
    def grid(self) -> tuple[int, int, int]: ...
    @property
    def block(self) -> tuple[int, int, int]: ...
    @property
    def shared_bytes(self) -> int: ...
    @property
    def early_start(self) -> bool: ...
