"""A built kernel's parameters, and matching arguments to them."""

import difflib
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..devices.model import Device
from ..errors import ArgumentError
from ..runtime.messages import Argument, BuildRequest, KernelInfo, LocalBytes, Parameter, Range, Sampler
from ..units import plural
from . import geometry, images
from .special import Local
from .values import describe, packer

# Distinct sizes that a kernel remembers as checked.
MOST_REMEMBERED = 256


def local_memory(parameter: Parameter) -> Callable[[Any], LocalBytes]:
    def convert(value: Any) -> LocalBytes:
        if not isinstance(value, Local):
            raise ArgumentError(
                f"is {describe(value)}, but the kernel declares `{parameter}`.\n"
                "Pass wb.local(count), with the number of elements for each work-group."
            )
        # No driver allows none at all.
        return LocalBytes(max(value.count, 1) * (parameter.dtype.itemsize if parameter.dtype else 1))

    return convert


def _sampler(value: Any) -> Sampler:
    if not isinstance(value, Sampler):
        raise ArgumentError(f"is {describe(value)}, but the kernel declares a sampler.\nPass wb.sampler().")
    return value


def _converter(parameter: Parameter) -> Callable[[Any], Argument] | None:
    if parameter.kind == "value":
        return packer(parameter)
    return (
        local_memory(parameter)
        if parameter.kind == "local"
        else _sampler
        if parameter.kind == "sampler"
        else None
    )


def _usual_dtype(parameter: Parameter) -> np.dtype[Any] | None:
    """NumPy's own instance of a scalar type, which a dtype that was pickled is not."""
    dtype = parameter.dtype
    return np.dtype(dtype.str) if dtype is not None and dtype.kind != "V" else None


class Signature:
    """`converters` has, for each parameter, what turns its argument into a message's (None for an
    array), and the dtype of arrays that need no further check.
    """

    def __init__(self, info: KernelInfo, device: Device, request: BuildRequest) -> None:
        self.info, self.device, self.lang = info, device, request.lang
        self.names = tuple(parameter.name for parameter in info.parameters)
        self.converters = [(p, _converter(p), _usual_dtype(p)) for p in info.parameters]
        self.uses_local_memory = bool(info.local_memory) or any(
            p.kind == "local" or p.address_space == "generic" for p in info.parameters
        )
        pictures = [parameter.name for parameter in info.parameters if parameter.kind == "image"]
        code = request.source.all_code() if pictures else ""
        self.image_access = {name: images.access_suffixes(code, info.name, name) for name in pictures}
        self._checked: dict[tuple[Range, Range | None, Range | None], Range | None] = {}

    def __repr__(self) -> str:
        return f"{self.info.name}({', '.join(map(repr, self.info.parameters))})"

    def local_size(self, global_size: Range, local_size: Range | None, offset: Range | None) -> Range | None:
        """The local size to launch with, once the sizes are checked."""
        sizes = (global_size, local_size, offset)
        try:
            return self._checked[sizes]
        except KeyError:
            pass
        if len(self._checked) >= MOST_REMEMBERED:
            self._checked.clear()
        checked = self._checked[sizes] = geometry.checked_local_size(
            self.info, self.device, self.lang, *sizes
        )
        return checked

    def local_memory(self, arguments: tuple[Argument, ...]) -> dict[str, int]:
        """The bytes that converted arguments give to each `__local` parameter."""
        return {name: a.size for name, a in zip(self.names, arguments, strict=True) if type(a) is LocalBytes}

    def parameter_name(self, keyword: str) -> str:
        """The parameter that a keyword means: `in_` stands for `in`."""
        for name in (keyword, keyword.removesuffix("_")):
            if name in self.names:
                return name
        close = difflib.get_close_matches(
            keyword, [*self.names, "global_size", "local_size", "global_offset"], 1
        )
        hint = f" Did you mean {close[0]}?" if close else ""
        raise ArgumentError(f"{self.info.name} has no parameter named {keyword}.{hint}\nIt is {self}.")

    def arrange(
        self, args: tuple[Any, ...], named: Mapping[str, Any], replaced: Mapping[str, Any]
    ) -> tuple[Any, ...]:
        """Arguments by position and by name, in the order of the parameters."""
        kernel, count = self.info.name, len(self.names)
        if len(args) > count:
            raise ArgumentError(
                f"{kernel} takes {plural(count, 'argument')}, but got {len(args)}.\nIt is {self}."
            )
        values = dict(zip(self.names, args, strict=False))
        for keyword, value in named.items():
            if (name := self.parameter_name(keyword)) in values:
                raise ArgumentError(
                    f"{kernel}: {name} is given twice. Pass it by position or by name, not both."
                )
            values[name] = value
        values |= {self.parameter_name(keyword): value for keyword, value in replaced.items()}
        if len(values) < count:
            missing = ", ".join(name for name in self.names if name not in values)
            raise ArgumentError(
                f"{kernel} takes {plural(count, 'argument')}, but got {len(values)}: pass {missing} too.\nIt is {self}."
            )
        return tuple(values[name] for name in self.names)
