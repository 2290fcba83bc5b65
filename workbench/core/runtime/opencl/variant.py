"""Building an instrumented variant of a kernel inside a worker."""

import dataclasses

from pyopencl import _cl

from ...errors import BuildError
from ..messages import BuildRequest
from . import nvidia
from .compiler import compiler_for
from .context import Context
from .kernel import OpenCLKernel, kernels_of


def build_variant(context: Context, request: BuildRequest, preamble: str = "") -> _cl._Program:
    """The program, compiled with `preamble` before its text."""
    with compiler_for(context, request) as compiler:
        text = nvidia.with_placeholders(compiler.text) if nvidia.drives(context) else compiler.text
        program, diagnostics, _ = compiler.compile(text, preamble)
    if program is None:
        errors = [diagnostic for diagnostic in diagnostics if diagnostic.severity == "error"]
        raise BuildError(str(errors[0]), errors)
    return program


def kernel_of(context: Context, program: _cl._Program, name: str) -> OpenCLKernel:
    return OpenCLKernel(context, kernels_of(program)[name])


def with_named_headers(request: BuildRequest) -> BuildRequest:
    """The request with each header calling itself `header:N`, by its position, in debug information."""
    source = request.source
    headers = {name: f'#line 1 "header:{n}"\n{text}' for n, (name, text) in enumerate(source.headers.items())}
    return dataclasses.replace(request, source=dataclasses.replace(source, headers=headers))
