"""The image format that an array stands for."""

import re
from typing import Any

import numpy as np

from ..devices.model import Device
from ..errors import ArgumentError, LaunchError
from ..runtime.messages import ImageFormat, Parameter
from ..units import format_range

_DIMENSIONS = {"image1d_t": 1, "image2d_t": 2, "image3d_t": 3}
_ORDERS = {1: "R", 2: "RG", 4: "RGBA"}
# By the suffix of the built-in functions that read and write such pixels.
_CHANNEL_TYPES = {
    "f": {
        "float32": "FLOAT",
        "float16": "HALF_FLOAT",
        "uint8": "UNORM_INT8",
        "uint16": "UNORM_INT16",
        "int8": "SNORM_INT8",
        "int16": "SNORM_INT16",
    },
    "i": {f"int{bits}": f"SIGNED_INT{bits}" for bits in (8, 16, 32)},
    "ui": {f"uint{bits}": f"UNSIGNED_INT{bits}" for bits in (8, 16, 32)},
}
_ACCESS = re.compile(r"\b(?:read|write)_image(f|h|i|ui)\s*\(\s*(\w*)")


def access_suffixes(code: str, kernel: str, parameter: str) -> set[str]:
    """Which of `read_imagef`, `read_imagei` and `read_imageui` (or their writers) a parameter meets.

    The compiler does not tell, and the wrong one gives garbage. Where the kernel's own body does not
    show it, the answer covers the whole program.
    """
    start = re.search(rf"\bvoid\s+{kernel}\s*\(", code)
    body = re.split(r"\b(?:__)?kernel\b", code[start.end() :], maxsplit=1)[0] if start else ""
    own = {suffix for suffix, name in _ACCESS.findall(body) if name == parameter}
    return {suffix.replace("h", "f") for suffix in own or {suffix for suffix, _ in _ACCESS.findall(code)}}


def _channel_type(
    parameter: Parameter, dtype: np.dtype[Any], suffixes: set[str], normalized: bool | None
) -> str:
    if normalized is not None:
        suffixes = {"f"} if normalized or dtype.kind == "f" else {"i", "ui"}
    choices = {
        types[dtype.name]
        for s, types in _CHANNEL_TYPES.items()
        if s in (suffixes or s) and dtype.name in types
    }
    if len(choices) == 1:
        return choices.pop()
    if choices:
        raise ArgumentError(
            f"is {dtype.name}, and the source does not show how `{parameter}` is used.\nPass "
            f"wb.image({parameter.name}, normalized=True) for read_imagef, or normalized=False for integers."
        )
    used = " or ".join(
        f"read_image{suffix} / write_image{suffix}" for suffix in sorted(suffixes or _CHANNEL_TYPES)
    )
    fitting = dict.fromkeys(
        name for suffix in sorted(suffixes or _CHANNEL_TYPES) for name in _CHANNEL_TYPES[suffix]
    )
    raise ArgumentError(f"is {dtype.name}, which does not go with {used}.\nPass one of {', '.join(fitting)}.")


def image_format(
    parameter: Parameter,
    dtype: np.dtype[Any],
    shape: tuple[int, ...],
    suffixes: set[str],
    normalized: bool | None,
    device: Device,
) -> ImageFormat:
    """An array's axes are ([depth,] height, width[, channels])."""
    dimensions = _DIMENSIONS.get(parameter.type_name)
    if dimensions is None:
        raise ArgumentError(f"is declared `{parameter}`, and only {', '.join(_DIMENSIONS)} are supported.")
    channels = shape[-1] if len(shape) == dimensions + 1 else 1 if len(shape) == dimensions else None
    if channels not in _ORDERS:
        axes = ", ".join(("depth", "height", "width")[-dimensions:])
        raise ArgumentError(
            f"has shape {shape}, but `{parameter}` needs ({axes}) or ({axes}, channels), with 1, 2 or 4 channels."
            + ("\nOpenCL has no plain RGB images: add a fourth channel." if channels == 3 else "")
        )
    size = shape[:dimensions][::-1]
    names = [f"CL_DEVICE_IMAGE{max(dimensions, 2)}D_MAX_{axis}" for axis in ("WIDTH", "HEIGHT", "DEPTH")]
    limits = [device.properties.number(name) for name in names[:dimensions]]
    if any(length > limit for length, limit in zip(size, limits, strict=True)):
        raise LaunchError(
            f"{parameter.name} is an image of {format_range(size)} pixels, but {device.name} allows at most "
            f"{format_range(limits)}."
        )
    return ImageFormat(size, _ORDERS[channels], _channel_type(parameter, dtype, suffixes, normalized))
