"""A Jupyter workbench for OpenCL and SYCL kernels. Each public name is imported at its first use."""

import importlib
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from IPython.core.interactiveshell import InteractiveShell

__version__ = "0.1.0"

_MODULES = {
    "core.errors": "ArgumentError BuildError DeviceError Diagnostic KernelFault LaunchError Mismatch "
    "WorkbenchError WorkerLost",
    "core.devices.model": "Device Topology",
    "core.runtime.discovery": "devices topology",
    "core.runtime.queues": "Queue queue use",
    "core.runtime.shared": "shared_zeros to_shared",
    "core.runtime.device_array": "DeviceArray device_zeros to_device",
    "core.kernels.program": "Program build",
    "core.kernels.kernel": "Kernel",
    "core.kernels.launch": "Launch sequence",
    "core.kernels.run": "Run",
    "core.kernels.special": "image local sampler",
    "core.analysis.verify": "verify",
    "core.analysis.bench": "Timing bench",
    "core.analysis.occupancy": "Occupancy occupancy",
    "core.analysis.profile": "Profile profile",
    "core.analysis.check": "Report check",
    "core.analysis.findings": "Finding",
    "core.compose.fusion.fuse": "fuse",
    "core.compose.fusion.neighbourhoods": "correlate downsample shift",
    "notebook.calculator": "occupancy_calculator",
    "core.analysis.tuning.sweep": "sweep",
    "core.analysis.tuning.tune": "tune",
    "core.analysis.tuning.results": "Sweep Tuning",
    "core.runtime.remote.cluster": "connect",
    "core.runtime.access": "accessible",
    "core.analysis.trace": "Trace trace",
    "core.analysis.peaks": "Peaks peaks",
    "core.analysis.roofline": "Roofline roofline",
    "core.analysis.assembly": "Assembly assembly",
    "core.analysis.exercise": "Exercise",
    "core.compose.splitting.split": "Split split",
    "plots": "plot",
    "notebook.explorer": "explorer",
}
_HOMES = {name: module for module, names in _MODULES.items() for name in names.split()}
__all__ = sorted(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    value = globals()[name] = getattr(importlib.import_module(f".{_HOMES[name]}", __name__), name)
    return value


def __dir__() -> list[str]:
    return __all__


def load_ipython_extension(shell: "InteractiveShell") -> None:
    from .notebook.extension import load

    load(shell)
