"""The runtime's own errors. A wrong argument raises the usual built-in one."""


class DeviceUnavailable(RuntimeError):
    """There is no usable GPU. The message says what is wrong and what to do."""


class CudaError(RuntimeError):
    """A driver call failed. `code` is its CUresult."""

    def __init__(self, message: str, code: int) -> None:
        super().__init__(message, code)  # both in `args`, so that the error survives pickling
        self.code = code

    def __str__(self) -> str:
        return str(self.args[0])


class BuildError(RuntimeError):
    """Kernels could not be compiled, or broke a rule of the build."""
