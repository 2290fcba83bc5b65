"""The calls into bridge.cpp, which is built against the runtime's headers once and cached."""

import ctypes
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import dpctl
import dpctl.program
import pyopencl as cl
from pyopencl import _cl

from . import host_compiler, wheel

_Sink = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
_Take = ctypes.CFUNCTYPE(None, ctypes.c_void_p)
_ADDRESS = ctypes.c_void_p
# A capsule keeps a pointer to its name.
_QUEUE_CAPSULE = b"SyclQueueRef"


class SyclError(Exception):
    """The runtime threw an exception."""


@functools.cache
def _library() -> ctypes.CDLL:
    prefix = wheel.prefix()
    # It needs no run path: importing dpctl has loaded libsycl.
    arguments = [f"-I{prefix}/include", f"-L{prefix}/lib", "-lsycl"]
    with host_compiler.library(wheel.HERE / "bridge.cpp", arguments, wheel.runtime()) as folder:
        library = ctypes.CDLL(str(folder / "library.so"))
    library.compile.restype = library.wrap.restype = library.finish.restype = ctypes.c_bool
    library.adopt.restype = library.native_queue.restype = _ADDRESS
    return library


def _python_call(name: str, *types: Any) -> Any:
    return ctypes.PYFUNCTYPE(*types)((name, ctypes.pythonapi))


def _sink(take: Callable[[bytes], None]) -> Any:
    return _Sink(lambda data, size: take(ctypes.string_at(data, size)))


def _strings(texts: Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    encoded = [text.encode() for text in texts]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)


class Output(NamedTuple):
    """`programs` is None if the build failed. `images` are their modules, mostly SPIR-V."""

    programs: list[_cl._Program] | None
    images: list[bytes]
    log: str


def compile_source(
    queue: dpctl.SyclQueue, source: str, headers: Mapping[str, str], options: Sequence[str]
) -> Output:
    """The one use of the run-time compiler, which dpctl's `create_kernel_bundle_from_sycl_source` can replace."""
    log: list[bytes] = []
    images: list[bytes] = []
    programs: list[_cl._Program] = []
    keep = _Take(lambda address: programs.append(_cl._Program.from_int_ptr(address, False)))
    files = _strings(text for header in headers.items() for text in header)
    target = _ADDRESS(queue.addressof_ref())
    built = _library().compile(
        _sink(log.append), target, source.encode(), files, _strings(options), keep, _sink(images.append)
    )
    return Output(programs if built else None, images, b"".join(log).decode(errors="replace"))


_errors: list[bytes] = []
_note_error = _sink(_errors.append)


def _call(function: Callable[..., int | None], *addresses: int) -> int:
    if result := function(_note_error, *map(_ADDRESS, addresses)):
        return result
    raise SyclError(_errors.pop().decode(errors="replace"))


def adopt(cl_context: int, cl_queue: int) -> dpctl.SyclQueue:
    """A dpctl queue over an OpenCL one, so that both languages share buffers and one order of work."""
    wrap = _python_call("PyCapsule_New", ctypes.py_object, _ADDRESS, ctypes.c_char_p, _ADDRESS)
    return dpctl.SyclQueue(wrap(_call(_library().adopt, cl_context, cl_queue), _QUEUE_CAPSULE, None))


def wrap(queue: dpctl.SyclQueue, kernel: cl.Kernel) -> Any:
    """The dpctl kernel for an OpenCL one. dpctl's own `get_sycl_kernel` leaks the whole program."""
    capsule = dpctl.program._program.__pyx_capi__["SyclKernel_Make"]
    name = _python_call("PyCapsule_GetName", _ADDRESS, ctypes.py_object)(capsule)
    address = _python_call("PyCapsule_GetPointer", _ADDRESS, ctypes.py_object, _ADDRESS)(capsule, name)
    copy, made = ctypes.PYFUNCTYPE(ctypes.py_object, _ADDRESS, ctypes.c_char_p)(address), []
    take = _Take(lambda theirs: made.append(copy(theirs, kernel.function_name.encode())))
    _call(_library().wrap, queue.addressof_ref(), kernel.int_ptr, ctypes.cast(take, _ADDRESS).value or 0)
    return made[0]


def native_queue(queue: dpctl.SyclQueue) -> int:
    """The `cl_command_queue` behind a dpctl queue. The caller owns this reference."""
    return _call(_library().native_queue, queue.addressof_ref())


def finish(event: dpctl.SyclEvent) -> None:
    """Wait for the event. Raises `SyclError` for asynchronous errors too."""
    _call(_library().finish, event.addressof_ref())
