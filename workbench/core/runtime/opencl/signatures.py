"""Kernels' parameters, from the driver's argument info and, for the user's own types, from a probe."""

import dataclasses
import re
from collections.abc import Mapping

import pyopencl as cl

from ..c_types import builtin_type
from ..compiler_log import as_written
from ..messages import Parameter
from ..source import Source
from .compiler import Compiler
from .probe import probe_types

_INFO = cl.kernel_arg_info
_SPACES = {
    getattr(cl.kernel_arg_address_qualifier, name.upper()): name
    for name in ("global", "constant", "local", "private")
}
_NOISE = re.compile(r"\b(?:__)?(?:global|constant|local|private|const|volatile|restrict)\b|\[\d*\]|[*()]")


def _parameter(handle: cl.Kernel, index: int) -> Parameter:
    name = as_written(str(handle.get_arg_info(index, _INFO.NAME)))
    type_name = " ".join(_NOISE.sub(" ", str(handle.get_arg_info(index, _INFO.TYPE_NAME))).split())
    access, space, qualifiers = (
        int(str(handle.get_arg_info(index, about)))
        for about in (_INFO.ACCESS_QUALIFIER, _INFO.ADDRESS_QUALIFIER, _INFO.TYPE_QUALIFIER)
    )
    if re.fullmatch(r"image[123]d\w*_t", type_name):
        return Parameter(
            name, "image", type_name, "global", access == cl.kernel_arg_access_qualifier.READ_ONLY
        )
    if type_name == "sampler_t":
        return Parameter(name, "sampler", type_name)
    address_space = _SPACES[space]
    const = address_space == "constant" or bool(qualifiers & cl.kernel_arg_type_qualifier.CONST)
    element = builtin_type(type_name) or (None, 1)
    if address_space == "private":
        return Parameter(name, "value", type_name, address_space, True, *element)
    return Parameter(
        name, "local" if address_space == "local" else "pointer", type_name, address_space, const, *element
    )


def signatures(
    handles: Mapping[str, cl.Kernel], compiler: Compiler, source: Source
) -> dict[str, tuple[Parameter, ...]]:
    found = {
        name: [_parameter(handle, i) for i in range(handle.num_args)] for name, handle in handles.items()
    }
    unknown = {
        parameter.type_name: "global" if parameter.kind == "value" else parameter.address_space
        for parameters in found.values()
        for parameter in parameters
        if parameter.dtype is None
        and parameter.kind not in ("image", "sampler")
        and parameter.type_name != "void"
    }
    probed = probe_types(unknown, compiler, source) if unknown else {}

    def completed(parameter: Parameter) -> Parameter:
        if parameter.type_name not in probed:
            return parameter
        dtype, lanes = probed[parameter.type_name]
        return dataclasses.replace(parameter, dtype=dtype, lanes=lanes)

    return {name: tuple(map(completed, parameters)) for name, parameters in found.items()}
