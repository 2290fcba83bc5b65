"""Building SYCL kernels in a worker."""

import functools
from collections.abc import Mapping
from typing import Any

import dpctl
import pyopencl as cl
from pyopencl import _cl

from ...errors import BuildError, DeviceError, Diagnostic
from ..backend import DeviceKernel
from ..messages import BuildRequest, BuildResult, KernelInfo
from ..opencl.backend import OpenCLBackend
from ..opencl.context import Context
from . import bridge, entry_points, logs, run_time, signatures
from .full_build import FullRequest
from .host_functions import HostBackend
from .info import SyclInfo, runs_sycl
from .kernel import SyclKernel
from .signatures import Signature


def _find(programs: list[_cl._Program], signature: Signature, local: int) -> cl.Kernel | None:
    name = entry_points.kernel_name(signature.function, local)
    holders = (p for p in programs if name in str(p.get_info(cl.program_info.KERNEL_NAMES)).split(";"))
    return next((cl.Kernel(program, name) for program in holders), None)


class SyclBackend:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._host = HostBackend(context)
        # The plain pointers that each kernel last got local memory for, so that its next edit builds once.
        self._local: dict[str, int] = {}

    @functools.cached_property
    def queue(self) -> dpctl.SyclQueue:
        if not runs_sycl(device := self._context.device):
            raise DeviceError(f"{device.name} ({device.id}) cannot run SYCL.")
        return bridge.adopt(self._context.cl_context.int_ptr, self._context.queue.int_ptr)

    def build(self, request: BuildRequest) -> tuple[BuildResult, dict[str, DeviceKernel]]:
        if isinstance(request, FullRequest):
            return self._host.build(request)
        compiled = self._compile(request, {})
        log = logs.clean(compiled.log)
        diagnostics = logs.diagnostics(log, request, failed=compiled.programs is None)
        if compiled.programs is None:
            return BuildResult(None, diagnostics, log), {}
        found = signatures.read(compiled.log, compiled.functions)
        programs, errors = compiled.programs, logs.uncallable(found)
        infos: dict[str, KernelInfo] = {}
        kernels: dict[str, DeviceKernel] = {}
        for signature in (signature for signature in found if not signature.problem):
            if (handle := _find(programs, signature, 0)) is None:
                errors += (self._unfit(signature),)
                continue
            variant = functools.partial(self._variant, request, programs, signature)
            name, kernel = (
                signature.function.name,
                SyclKernel(self._context, self.queue, handle, signature, variant),
            )
            kernels[name], infos[name] = kernel, self._describe(kernel, signature)
        return BuildResult(None if errors else infos, errors + diagnostics, log), kernels

    def _compile(self, request: BuildRequest, needed: Mapping[str, int]) -> run_time.Compiled:
        return run_time.build(self.queue, request, self._context, needed=needed, likely=self._local)

    def _variant(
        self, request: BuildRequest, programs: list[_cl._Program], signature: Signature, local: int
    ) -> SyclKernel:
        name = signature.function.name
        self._local[name] = local
        if (handle := _find(programs, signature, local)) is None:
            compiled = self._compile(request, {name: local})
            if (handle := _find(compiled.programs or [], signature, local)) is None:
                raise BuildError(f"{name} cannot take local memory there:\n{logs.clean(compiled.log)}")
        return SyclKernel(self._context, self.queue, handle, signature, None)

    def _unfit(self, signature: Signature) -> Diagnostic:
        device = self._context.device
        lacks = (
            "a sub-group size, work-group size or aspect"
            if device.fp64
            else "double precision (fp64), or an aspect"
        )
        return Diagnostic(
            "error", None, None, f"{signature.function.name} needs {lacks} that {device.name} lacks"
        )

    def _describe(self, kernel: SyclKernel, signature: Signature) -> KernelInfo:
        info = OpenCLBackend(self._context)._describe(kernel.native.handle, signature.parameters)
        dimensions, required = signature.dimensions, info.required_local_size
        fields: dict[str, Any] = vars(info) | {
            "name": signature.function.name,
            "required_local_size": required and (*required[:dimensions][::-1], 1, 1, 1)[:3],
        }
        return SyclInfo(**fields, dimensions=dimensions, grouped=signature.grouped)


create = SyclBackend
