"""The calls into bridge.cpp, which is built against the runtime's headers once and cached."""

import ctypes
import functools
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import dpctl

from . import host_compiler, wheel

_Sink = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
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
    library.compile.restype = library.finish.restype = ctypes.c_bool
    library.adopt.restype = library.native.restype = _ADDRESS
    return library


def _sink(take: Callable[[bytes], None]) -> Any:
    return _Sink(lambda data, size: take(ctypes.string_at(data, size)))


def _strings(texts: Iterable[str]) -> "ctypes.Array[ctypes.c_char_p]":
    encoded = [text.encode() for text in texts]
    return (ctypes.c_char_p * (len(encoded) + 1))(*encoded)


def compile_source(
    queue: dpctl.SyclQueue, source: str, headers: Mapping[str, str], options: Sequence[str]
) -> tuple[list[bytes] | None, str]:
    """SYCL source to SPIR-V modules (None if it fails) and the log.

    This is the one use of the run-time compiler; dpctl's `create_kernel_bundle_from_sycl_source` can replace it.
    """
    log: list[bytes] = []
    images: list[bytes] = []
    files = _strings(text for header in headers.items() for text in header)
    target = _ADDRESS(queue.addressof_ref())
    built = _library().compile(
        _sink(log.append), target, source.encode(), files, _strings(options), _sink(images.append)
    )
    return images if built else None, b"".join(log).decode(errors="replace")


_errors: list[bytes] = []
_note_error = _sink(_errors.append)


def _call(function: Callable[..., int | None], *addresses: int) -> int:
    if result := function(_note_error, *map(_ADDRESS, addresses)):
        return result
    raise SyclError(_errors.pop().decode(errors="replace"))


def adopt(cl_context: int, cl_queue: int) -> dpctl.SyclQueue:
    """A dpctl queue over an OpenCL one, so that both languages share buffers and one order of work."""
    wrap = ctypes.PYFUNCTYPE(ctypes.py_object, _ADDRESS, ctypes.c_char_p, _ADDRESS)(
        ("PyCapsule_New", ctypes.pythonapi)
    )
    return dpctl.SyclQueue(wrap(_call(_library().adopt, cl_context, cl_queue), _QUEUE_CAPSULE, None))


def native(kernel: Any) -> int:
    """The `cl_kernel` behind a dpctl kernel. The caller owns this reference."""
    return _call(_library().native, kernel.addressof_ref())


def finish(event: dpctl.SyclEvent) -> None:
    """Wait for the event. Raises `SyclError` for asynchronous errors too."""
    _call(_library().finish, event.addressof_ref())
