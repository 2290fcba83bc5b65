"""Building OpenCL C programs."""

import pyopencl as cl

from ..backend import DeviceKernel
from ..compiler_log import as_written
from ..messages import BuildRequest, BuildResult, KernelInfo, Parameter
from . import nvidia
from .compiler import compiler_for
from .context import Context
from .kernel import OpenCLKernel, kernels_of
from .signatures import signatures


class OpenCLBackend:
    def __init__(self, context: Context) -> None:
        self._context = context

    def build(self, request: BuildRequest) -> tuple[BuildResult, dict[str, DeviceKernel]]:
        context = self._context
        with compiler_for(context, request) as compiler:
            if nvidia.drives(context):
                program, diagnostics, log = nvidia.compile_around_quirks(compiler, request)
            else:
                program, diagnostics, log = compiler.compile(compiler.text)
            if program is None:
                return BuildResult(None, diagnostics, log), {}
            handles = kernels_of(program)
            unprinted_calls = nvidia.take_additions(context, handles)
            parameters = signatures(handles, compiler, request.source)
        infos = {name: self._describe(handles[name], parameters[name]) for name in handles}
        kernels: dict[str, DeviceKernel] = {
            name: OpenCLKernel(context, handle, unprinted_calls) for name, handle in handles.items()
        }
        return BuildResult(infos, diagnostics, log), kernels

    def _describe(self, handle: cl.Kernel, parameters: tuple[Parameter, ...]) -> KernelInfo:
        device, about = self._context.cl_device, cl.kernel_work_group_info
        required = tuple(handle.get_work_group_info(about.COMPILE_WORK_GROUP_SIZE, device))
        return KernelInfo(
            as_written(handle.function_name),
            tuple(parameter for parameter in parameters if parameter.name != nvidia.PLACEHOLDER),
            max_local_size=handle.get_work_group_info(about.WORK_GROUP_SIZE, device),
            preferred_multiple=handle.get_work_group_info(about.PREFERRED_WORK_GROUP_SIZE_MULTIPLE, device),
            required_local_size=required if any(required) else None,
            local_memory=handle.get_work_group_info(about.LOCAL_MEM_SIZE, device),
            private_memory=handle.get_work_group_info(about.PRIVATE_MEM_SIZE, device),
        )


create = OpenCLBackend
