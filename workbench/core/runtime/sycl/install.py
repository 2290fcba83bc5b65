"""`workbench install-sycl`: Intel's compiler from conda-forge, in a prefix of its own."""

import fcntl
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

from ...errors import WorkbenchError
from . import icpx, toolchain
from .toolchain import Compiler

PACKAGE = "dpcpp_linux-64"
_LICENCE = "the Intel End User License Agreement for Developer Tools, which is not an open-source licence"
_MANAGERS = {"micromamba": "MAMBA_EXE", "mamba": "MAMBA_EXE", "conda": "CONDA_EXE"}


def _manager() -> str:
    for name, variable in _MANAGERS.items():
        if found := shutil.which(name) or shutil.which(os.environ.get(variable, "")):
            return found
    raise WorkbenchError(
        "Installing the SYCL compiler takes micromamba, mamba or conda, and none is on PATH.\n"
        f"Install one of them, or set {toolchain.VARIABLE} to an icpx or acpp that you have."
    )


def _create(prefix: Path) -> Compiler:
    if (sys.platform, platform.machine()) != ("linux", "x86_64"):
        raise WorkbenchError(
            "Intel's SYCL compiler is for x86-64 Linux only. Put AdaptiveCpp's acpp on PATH."
        )
    manager = _manager()
    print(f"Installing {PACKAGE} from conda-forge into {prefix} (about 3.5 GB).")
    print(f"It is under {_LICENCE}.", flush=True)
    shutil.rmtree(prefix, ignore_errors=True)
    channel = ["--override-channels", "--channel", "conda-forge"]
    command = [manager, "create", "--yes", "--prefix", str(prefix), *channel, f"{PACKAGE}>=2025.3"]
    if status := subprocess.run(command, stdin=subprocess.DEVNULL).returncode:
        raise WorkbenchError(f"{manager} failed with exit status {status}. Its output above says why.")
    (prefix / toolchain.INSTALLED).touch()
    return Compiler(str(prefix / "bin/icpx"))


def install() -> Compiler:
    """Install the compiler unless there is one, and precompile its headers. Progress is printed."""
    prefix = toolchain.prefix()
    try:
        prefix.parent.mkdir(parents=True, exist_ok=True)
        with prefix.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            compiler = toolchain.find() or _create(prefix)
    except OSError as error:
        raise WorkbenchError(
            f"Cannot install into {prefix}: {error.strerror}. XDG_DATA_HOME moves it."
        ) from None
    if not compiler.is_acpp:
        print("Precompiling SYCL's headers.", flush=True)
        for options in ([], icpx.SHARED):
            icpx.precompile(compiler, options)
    print(f"Whole SYCL programs will build with {compiler.path}.")
    return compiler
