"""A kernel's PTX or machine code, from the binary that its driver gives."""

import re
import shutil
import subprocess
import tempfile
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from ..devices.model import Device
from ..errors import DeviceError, LaunchError
from ..kernels.kernel import Kernel
from ..kernels.launch import Launch
from ..runtime import queues
from ..runtime.messages import BuildRequest
from ..units import plural
from .residency.ptx import only_kernel
from .residency.usage import ask_worker

if TYPE_CHECKING:
    from ..runtime.engine import Engine

_PTX_NOISE = re.compile(r"^\s*//.*\n|^\n(?=\n)", re.M)
_FUNCTION = re.compile(r"^[0-9a-f]+ <(.+)>:\n(?:.+\n)*", re.M)
_INSTRUCTION = {
    "PTX": re.compile(r"^\s+(?:@!?%\w+ )?[a-z][\w.]*(?:\s.*)?;$", re.M),
    "assembly": re.compile(r"^ *[0-9a-f]+:\s", re.M),
}
# LLVM's knows AMD's GPUs too.
_DISASSEMBLERS = ("objdump", "llvm-objdump")


@dataclass(frozen=True)
class Assembly:
    """`text` is the listing, which `str` gives too."""

    name: str
    device: Device
    kind: Literal["PTX", "assembly"]
    text: str

    @property
    def instructions(self) -> int:
        """In the listing, which is not how many are executed."""
        return len(_INSTRUCTION[self.kind].findall(self.text))

    @property
    def summary(self) -> str:
        if self.kind == "PTX":
            return "NVIDIA's driver compiles this further, so these registers are virtual ones."
        if self.device.platform == "Portable Computing Language":
            return "This is PoCL's code for any local size. For a launch, it compiles one for that size."
        loop = ", with its loop over a work-group's work-items" * (self.device.kind == "cpu")
        return f"This is the machine code that runs{loop}."

    def __str__(self) -> str:
        return self.text

    def __repr__(self) -> str:
        count = plural(self.instructions, "instruction")
        return f"<Assembly {self.name}: {count} of {self.kind} for {self.device.name}>"


def ptx_of(text: str, name: str) -> str:
    """A program's PTX without its other kernels, comments and argument info."""
    return _PTX_NOISE.sub("", only_kernel(text, name)).strip("\0\n") + "\n"


def _disassembled(binary: bytes, symbol: str, tools: list[str]) -> str:
    """Drivers wrap their object files in containers of their own, but leave them whole."""
    # PoCL's entry point has the kernel inlined. Intel's compiler puts a vector variant's shape before the name.
    own = re.compile(rf"_pocl_kernel_{re.escape(symbol)}_workgroup|(?:_ZGV[^_]+_)?{re.escape(symbol)}")
    for start in (match.start() for match in re.finditer(b"\x7fELF", binary)):
        if symbol.encode() not in binary[start:]:
            break
        with tempfile.NamedTemporaryFile() as file:
            file.write(binary[start:])
            file.flush()
            for tool in tools:
                command = [tool, "-d", "-r", "--no-show-raw-insn", file.name]
                listing = subprocess.run(command, capture_output=True, text=True, errors="replace").stdout
                if found := [match[0] for match in _FUNCTION.finditer(listing) if own.fullmatch(match[1])]:
                    return "\n".join(found)
    return ""


def _binary(engine: "Engine", key: str, name: str, request: BuildRequest) -> tuple[bytes, str]:
    from ..runtime.opencl import binaries

    return binaries.binary(engine.context, engine.programs[key][name], request)


def assembly(kernel: Kernel | Launch, *, device: queues.Target | None = None) -> Assembly:
    """What a device's compiler made of a kernel: PTX on NVIDIA, and machine code on CPUs."""
    if not isinstance(kernel, Kernel | Launch):
        raise LaunchError(f"This needs a kernel or a launch, but got {kernel!r:.80}.")
    launch = kernel.bind(global_size=1) if isinstance(kernel, Kernel) else kernel
    if device is not None:
        launch = launch.replace(device=device)
    found = launch.signature.device
    binary, symbol = ask_worker(launch, _binary, launch.kernel.program.request)
    if re.search(rb"^\.target sm_", binary[:4096], re.M):
        return Assembly(launch.name, found, "PTX", ptx_of(binary.decode(errors="replace"), symbol))
    tools = list(filter(None, map(shutil.which, _DISASSEMBLERS)))
    if not tools and b"\x7fELF" in binary:
        raise DeviceError(
            f"Showing the machine code of {found.name} needs objdump, which is not installed.\n"
            "Install binutils, as with `apt install binutils`."
        )
    if text := _disassembled(binary, symbol, tools):
        return Assembly(launch.name, found, "assembly", text)
    raise DeviceError(
        f"The driver of {found.name} ({found.id}) gives no PTX, and no machine code that objdump can read, for "
        f"{launch.name}.\nChoose an NVIDIA GPU or a CPU with device=."
    )
