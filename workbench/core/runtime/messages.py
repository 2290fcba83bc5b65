"""What the user's process and a worker say to each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal, NamedTuple

import numpy as np

from ..errors import Diagnostic
from .guards import Damage
from .source import Source


@dataclass(frozen=True)
class BuildRequest:
    """`search_dirs` serve `#include MACRO`, whose header only the compiler can name."""

    lang: str
    source: Source
    defines: tuple[tuple[str, str], ...] = ()
    options: str = ""
    search_dirs: tuple[str, ...] = ()


@dataclass(frozen=True)
class Parameter:
    """A kernel's parameter, as the compiler sees it.

    `dtype` is the type of the value, or of what is pointed to. For a vector it has a shape, which
    is (4,) for a three-vector too; `lanes` tells them apart. It is None for `void *`, images and
    samplers. `const` means that the kernel cannot write through it.
    """

    name: str
    kind: Literal["value", "pointer", "local", "image", "sampler"]
    type_name: str
    address_space: str = "private"
    const: bool = False
    dtype: np.dtype[Any] | None = None
    lanes: int = 1

    def declared_as(self, type_name: str) -> str:
        """The declaration, with another type."""
        if self.kind not in ("pointer", "local"):
            return f"{type_name} {self.name}"
        qualifier = {"constant": "__constant ", "local": "__local "}.get(
            self.address_space, "const " * self.const
        )
        return f"{qualifier}{type_name} *{self.name}"

    def __repr__(self) -> str:
        return self.declared_as(self.type_name)


@dataclass(frozen=True)
class KernelInfo:
    """What a device's compiler tells of a kernel. `local_memory` is what its body declares."""

    name: str
    parameters: tuple[Parameter, ...]
    max_local_size: int
    preferred_multiple: int = 1
    required_local_size: tuple[int, ...] | None = None
    local_memory: int = 0
    private_memory: int = 0


@dataclass(frozen=True)
class BuildResult:
    """`kernels` is None if the build failed."""

    kernels: Mapping[str, KernelInfo] | None
    diagnostics: tuple[Diagnostic, ...]
    log: str


class LocalBytes(NamedTuple):
    size: int


class Sampler(NamedTuple):
    """The argument for a `sampler_t` parameter."""

    normalized: bool
    addressing: str
    filter: str


class ImageFormat(NamedTuple):
    """`shape` is (width, height[, depth]); `order` and `channel_type` are OpenCL's names."""

    shape: tuple[int, ...]
    order: str
    channel_type: str


# Every launch sends these, so they are plain tuples, which pickle several times faster.
Range = tuple[int, ...]
# Block id, size, whether kernels may write it, and its format if it is an image.
BufferSpec = tuple[int, int, bool, ImageFormat | None]
# A value's bytes, an index into the job's buffers, or None for a null pointer.
Argument = bytes | int | LocalBytes | Sampler | None
# Program key, kernel name, arguments, global size, local size, global offset.
Step = tuple[str, str, tuple[Argument, ...], Range, Range | None, Range | None]


class Overrun(Exception):
    """Guards were changed: `damages` maps indices of the job's buffers to how. `seconds` are its steps'."""

    def __init__(self, damages: dict[int, Damage], seconds: Sequence[float] = ()) -> None:
        super().__init__(damages, seconds)
        self.damages, self.seconds = damages, seconds


class Refused(Exception):
    """The driver would not launch the kernel `name` with so large a work-group."""

    def __init__(self, name: str, code: str) -> None:
        super().__init__(name, code)
        self.name, self.code = name, code


class Fatal(Exception):
    """The driver cannot be trusted any more. The worker exits once it has said so."""
