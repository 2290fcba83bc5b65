"""The files of the SYCL runtime that dpctl uses."""

import functools
import sys
from importlib.util import find_spec
from pathlib import Path

from ...errors import DeviceError
from . import cache, host_compiler

HERE = Path(__file__).parent


@functools.cache
def prefix() -> Path:
    """The folder whose `lib` and `include` hold the runtime."""
    spec = find_spec("dpctl")
    beside = Path(spec.origin).parents[4:5] if spec and spec.origin else ()
    for folder in (*beside, Path(sys.prefix)):
        if spec and (folder / "lib/libsycl-jit.so").exists() and (folder / "include/sycl").is_dir():
            return folder
    raise DeviceError(
        "SYCL's run-time compiler is not installed.\nOn x86-64 Linux, run `pip install dpctl intel-sycl-rt`."
    )


@functools.cache
def version() -> tuple[object, ...]:
    """Changes when the compiler, the standard library or our own headers do."""
    ours = [file.read_bytes() for file in sorted(HERE.rglob("*.hpp"))]
    return cache.stamp(prefix() / "lib/libsycl-jit.so"), cache.stamp(host_compiler.path()), *ours
