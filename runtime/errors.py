"""What loading and launching can raise."""


class CudaError(RuntimeError):
    """A driver call failed. `code` is its CUresult."""

    def __init__(self, code: int, message: str) -> None:
        super().__init__(message)
        self.code = code


class KernelRefused(CudaError):
    """A kernel cannot be translated, and did not run.

    `address` and `instruction` say where; they are None and empty if no one place is to blame.
    In PTX an address is a line. `advice` says what the user can do.
    """

    def __init__(
        self,
        message: str,
        kernel: str,
        reason: str,
        address: int | None = None,
        instruction: str = "",
        advice: str = "",
    ) -> None:
        super().__init__(209, message)
        self.kernel = kernel
        self.reason = reason
        self.address = address
        self.instruction = instruction
        self.advice = advice
