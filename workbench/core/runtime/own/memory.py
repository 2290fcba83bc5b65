"""What pyopencl's and dpctl's kinds of memory have in common. This module imports neither library."""

import abc
import math
from collections.abc import Hashable
from typing import Any

import numpy as np

from ..segments import Array
from ..worker import Worker


class Memory(abc.ABC):
    """An array of the user's, `offset` bytes into what `root` names. `dtype` is None for plain bytes.

    Kernels get it by its `address` if it has one, and else as its `buffer()`.
    """

    kind: str
    shape: tuple[int, ...]
    dtype: np.dtype[Any] | None
    root: Hashable
    offset: int
    address: int | None = None
    contiguous = True
    read_only = False

    @property
    def nbytes(self) -> int:
        return math.prod(self.shape) * (1 if self.dtype is None else self.dtype.itemsize)

    @abc.abstractmethod
    def obstacle(self, worker: Worker) -> str:
        """Why a worker's device cannot address it, and the fix; empty if it can."""

    @abc.abstractmethod
    def wait(self) -> None:
        """Let the user's own work on it end."""

    @abc.abstractmethod
    def read(self, target: Array) -> None:
        """Copy it to host bytes."""

    @abc.abstractmethod
    def write(self, source: Array) -> None:
        """Overwrite it with host bytes."""

    def aligned_for(self, worker: Worker) -> bool:
        """Whether a kernel's argument can start where it does."""
        return True

    def buffer(self) -> Any:
        raise NotImplementedError

    def host_view(self) -> Array | None:
        """The same memory as a NumPy array, if the host can address it."""
        return None


def memory_of(value: object) -> Memory:
    """For a value that `is_foreign`. Raises `ArgumentError`, with a text that follows its name."""
    if hasattr(value, "__sycl_usm_array_interface__"):
        from .usm import UsmMemory

        return UsmMemory(value)
    from .buffers import OpenCLMemory

    return OpenCLMemory(value)
