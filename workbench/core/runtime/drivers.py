"""Which OpenCL drivers are installed, and how a process loads just one of them."""

import os
import sys
from collections.abc import Iterator
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from ..devices.model import Device
from . import host

# The thread counts of Intel's CPU runtime, PoCL before 4.0, and PoCL since.
_THREAD_COUNTS = ("DPCPP_CPU_NUM_CUS", "POCL_MAX_PTHREAD_COUNT", "POCL_CPU_MAX_CU_COUNT")
_SYSTEM_VENDORS = "/etc/OpenCL/vendors"
NVIDIA_LIBRARY = "libnvidia-opencl.so.1"
# Where container runtimes mount NVIDIA's libraries, often without telling the dynamic linker.
_NVIDIA_FOLDERS = ("/usr/local/nvidia/lib64", "/usr/local/nvidia/lib")
# Debian's package has no ICD file.
_DEBIAN_OCLGRIND = "/usr/lib/oclgrind/liboclgrind-rt-icd.so"
_NVIDIA_NODE = "/dev/nvidiactl"


@dataclass(frozen=True)
class Driver:
    """A library, as a path or a name for the dynamic linker, and the file or variable that names it.

    `origin` is empty for a driver that we found by ourselves. `library` is empty if an ICD file names none.
    """

    library: str
    origin: str = ""


def _paths(variable: str) -> list[str]:
    return [part for part in os.environ.get(variable, "").split(os.pathsep) if part]


def _embedded() -> Iterator[Driver]:
    # Intel's wheel installs into <prefix>/lib, two folders above site-packages. Its ICD file is wrong.
    folders = [Path(sys.prefix, "lib"), *(Path(p).parent.parent for p in sys.path if p.endswith("-packages"))]
    for folder in folders:
        if (library := folder / "libintelocl.so").exists():
            yield Driver(str(library))
            return


def _from_icd(file: Path) -> Driver:
    try:
        lines = file.read_text(encoding="utf-8-sig", errors="replace").replace("\0", "").strip().splitlines()
    except OSError:
        lines = []
    library = lines[0].strip() if lines else ""
    beside = file.parent / library
    return Driver(str(beside) if library and os.path.isfile(beside) else library, str(file))


def _registered() -> Iterator[Driver]:
    """The drivers that the ocl-icd loader would load."""
    yield from (Driver(library, "OCL_ICD_FILENAMES") for library in _paths("OCL_ICD_FILENAMES"))
    folder = Path(os.environ.get("OPENCL_VENDOR_PATH") or _SYSTEM_VENDORS)
    chosen = os.environ.get("OCL_ICD_VENDORS")
    if not chosen or os.path.isdir(chosen):
        yield from map(_from_icd, sorted(Path(chosen or folder).glob("*.icd")))
    elif chosen.endswith(".icd"):
        yield _from_icd(folder / chosen if "/" not in chosen and (folder / chosen).exists() else Path(chosen))
    else:
        yield Driver(chosen, "OCL_ICD_VENDORS")
    if not chosen and Path(sys.prefix, "conda-meta").is_dir():
        yield from map(_from_icd, sorted(Path(sys.prefix, "etc/OpenCL/vendors").glob("*.icd")))


def _inside_pyopencl() -> Iterator[Driver]:
    """The PoCL and Oclgrind wheels register themselves in pyopencl's folder."""
    spec = find_spec("pyopencl")
    if spec and spec.origin:
        yield from map(_from_icd, sorted(Path(spec.origin).with_name(".libs").glob("*.icd")))


def _unregistered_nvidia() -> Iterator[Driver]:
    for folder in (*_paths("LD_LIBRARY_PATH"), *_NVIDIA_FOLDERS):
        if os.path.exists(library := os.path.join(folder, NVIDIA_LIBRARY)):
            yield Driver(library)
            return
    if os.path.exists(_NVIDIA_NODE):
        yield Driver(NVIDIA_LIBRARY)


def installed() -> list[Driver]:
    """Every driver to ask for devices, in an order that is the same from run to run."""
    if "WORKBENCH_DRIVERS" in os.environ:
        found = [Driver(library, "WORKBENCH_DRIVERS") for library in _paths("WORKBENCH_DRIVERS")]
    else:
        found = [*_embedded(), *_registered(), *_inside_pyopencl()]
        if not any("libnvidia-opencl" in driver.library for driver in found):
            found += _unregistered_nvidia()
        if os.path.exists(_DEBIAN_OCLGRIND) and not any("oclgrind" in driver.library for driver in found):
            found.append(Driver(_DEBIAN_OCLGRIND))
    distinct: dict[str, Driver] = {}
    for driver in found:
        key = os.path.realpath(driver.library) if "/" in driver.library else driver.library
        distinct.setdefault(key or driver.origin, driver)
    return list(distinct.values())


def library_environment(library: str) -> dict[str, str]:
    """The environment of a process that sees only this driver."""
    # ocl-icd (pyopencl) takes a library in OCL_ICD_VENDORS. Khronos's loader (dpctl) finds no folder
    # there and reads OCL_ICD_FILENAMES. A recent ocl-icd reads both and lists the platform twice.
    variables = {**os.environ, "OCL_ICD_VENDORS": library, "OCL_ICD_FILENAMES": library}
    if (cores := host.usable_cores()) < (os.cpu_count() or 1):
        # A thread for each of the machine's cores would spend a container's quota in bursts, then stall.
        variables = dict.fromkeys(_THREAD_COUNTS, str(cores)) | variables
    if (folder := os.path.dirname(library)) in _NVIDIA_FOLDERS:
        # The driver loads libcuda and its compiler by name.
        variables["LD_LIBRARY_PATH"] = os.pathsep.join([*_paths("LD_LIBRARY_PATH"), folder])
    return variables


def environment(device: Device) -> dict[str, str]:
    """The whole environment of a worker process for this device."""
    return library_environment(device.driver)
