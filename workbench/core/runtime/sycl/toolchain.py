"""Finding a full SYCL compiler, which whole programs and host functions need."""

import os
import shutil
from dataclasses import dataclass
from pathlib import Path

import platformdirs

from ...devices.model import Device
from ...errors import BuildError
from .. import drivers

VARIABLE = "WORKBENCH_SYCL_COMPILER"
# Written last, so that an interrupted installation is not taken for a compiler.
INSTALLED = ".workbench-installed"
_NVIDIA, _AMD = 0x10DE, 0x1002


@dataclass(frozen=True)
class Compiler:
    """AdaptiveCpp's `acpp`, or else `icpx` or another DPC++ driver."""

    path: str

    @property
    def is_acpp(self) -> bool:
        return Path(self.path).name.startswith(("acpp", "syclcc"))

    def options(self) -> list[str]:
        """What makes a SYCL program that runs without the toolchain being activated."""
        if self.is_acpp:
            return ["-O2"]
        return [
            "-fsycl",
            "-O2",
            "-Xlinker",
            "-rpath",
            "-Xlinker",
            str(Path(self.path).resolve().parents[1] / "lib"),
        ]

    def environment(self, device: Device) -> dict[str, str]:
        """The environment of a program that is to see this device alone."""
        variables = drivers.environment(device) | {"ONEAPI_DEVICE_SELECTOR": f"opencl:{device.index}"}
        if self.is_acpp:
            native = {_NVIDIA: "cuda", _AMD: "hip"}.get(device.vendor_id, "ocl")
            backend = "omp" if device.kind == "cpu" else native
            variables["ACPP_VISIBILITY_MASK"] = f"ocl:0.{device.index}" if backend == "ocl" else backend
            if backend in ("cuda", "hip"):
                # The index counts within what the user's own setting leaves visible.
                name = f"{backend.upper()}_VISIBLE_DEVICES"
                visible = variables.get(name, "").split(",")
                variables[name] = visible[device.index] if any(visible) else str(device.index)
        return variables


def prefix() -> Path:
    """Where `workbench install-sycl` puts the compiler."""
    return Path(platformdirs.user_data_dir("kernel-workbench"), "sycl")


def find() -> Compiler | None:
    """The compiler named by the variable, else the first on PATH, else the installed one."""
    if named := os.environ.get(VARIABLE):
        if found := shutil.which(os.path.expanduser(named)):
            return Compiler(os.path.abspath(found))
        raise BuildError(
            f"{VARIABLE} is {named!r}, which is no program. Set it to icpx or acpp, or unset it."
        )
    if found := shutil.which("icpx") or shutil.which("acpp"):
        return Compiler(os.path.abspath(found))
    return Compiler(str(prefix() / "bin/icpx")) if (prefix() / INSTALLED).exists() else None


def require() -> Compiler:
    if compiler := find():
        return compiler
    raise BuildError(
        "A source with main() or a sycl::queue & function needs a full SYCL compiler, and there is none.\n"
        f"Run `workbench install-sycl`, or put icpx or acpp on PATH or in {VARIABLE}. "
        "Kernels that take a sycl::nd_item need no such compiler."
    )
