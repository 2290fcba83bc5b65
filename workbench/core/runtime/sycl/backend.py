"""Building SYCL kernels in a worker."""

import functools
from collections.abc import Mapping
from typing import Any

import dpctl
import dpctl.program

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


class SyclBackend:
    def __init__(self, context: Context) -> None:
        self._context = context
        self._host = HostBackend(context)

    @functools.cached_property
    def queue(self) -> dpctl.SyclQueue:
        if not runs_sycl(device := self._context.device):
            raise DeviceError(f"{device.name} ({device.id}) cannot run SYCL.")
        return bridge.adopt(self._context.cl_context.int_ptr, self._context.queue.int_ptr)

    def build(self, request: BuildRequest) -> tuple[BuildResult, dict[str, DeviceKernel]]:
        if isinstance(request, FullRequest):
            return self._host.build(request)
        compiled = run_time.build(self.queue, request, self._context.device.id, {})
        log = logs.clean(compiled.log)
        diagnostics = logs.diagnostics(log, request, failed=compiled.images is None)
        if compiled.images is None:
            return BuildResult(None, diagnostics, log), {}
        found = signatures.read(compiled.log, compiled.functions)
        callable_ = [signature for signature in found if not signature.problem]
        handles = self._load(compiled.images, callable_)
        errors = logs.uncallable(found) + tuple(self._unfit(s) for s in callable_ if s.index not in handles)
        if errors:
            return BuildResult(None, errors + diagnostics, log), {}
        infos: dict[str, KernelInfo] = {}
        kernels: dict[str, DeviceKernel] = {}
        for signature in callable_:
            variant = functools.partial(self._variant, request, signature)
            kernel = SyclKernel(self._context, self.queue, handles[signature.index], signature, variant)
            kernels[signature.function.name] = kernel
            infos[signature.function.name] = self._describe(kernel, signature)
        return BuildResult(infos, diagnostics, log), kernels

    def _load(self, images: list[bytes], wanted: list[Signature]) -> Mapping[int, Any]:
        handles = {}
        for image in images:
            program = dpctl.program.create_program_from_spirv(self.queue, image)
            for signature in wanted:
                if program.has_sycl_kernel(name := entry_points.kernel_name(signature.function)):
                    handles[signature.index] = program.get_sycl_kernel(name)
        return handles

    def _variant(self, request: BuildRequest, signature: Signature, local: int) -> SyclKernel:
        compiled = run_time.build(self.queue, request, self._context.device.id, {signature.index: local})
        if compiled.images is None:
            raise BuildError(
                f"{signature.function.name} cannot take local memory there:\n{logs.clean(compiled.log)}"
            )
        handle = self._load(compiled.images, [signature])[signature.index]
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
        fields = vars(info) | {
            "name": signature.function.name,
            "required_local_size": required and (*required[:dimensions][::-1], 1, 1, 1)[:3],
        }
        return SyclInfo(**fields, dimensions=dimensions, grouped=signature.grouped)


create = SyclBackend
