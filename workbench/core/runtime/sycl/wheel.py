"""The files of the SYCL runtime that dpctl uses."""

import functools
import hashlib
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
def own_files(suffixes: tuple[str, ...] = (".py", ".hpp")) -> str:
    """A digest of this package's headers and code, on which all that it caches depends."""
    files = sorted(file for file in HERE.rglob("*") if file.suffix in suffixes)
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()


@functools.cache
def runtime() -> object:
    """Changes when the run-time compiler or the standard library does."""
    return cache.stamp(prefix() / "lib/libsycl-jit.so"), cache.stamp(host_compiler.path())


def version() -> object:
    return runtime(), own_files()
