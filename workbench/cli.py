"""The `workbench` command."""

import argparse
import io
import json
import os
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.util import find_spec
from pathlib import Path
from typing import cast

from . import __version__
from .core.devices import outline
from .core.devices.model import Topology
from .core.devices.selectors import inventory, select
from .core.errors import DeviceError, WorkbenchError
from .core.runtime import discovery
from .core.units import plural


def _lab(options: Sequence[str]) -> int:
    if find_spec("jupyterlab") is None:
        raise WorkbenchError("JupyterLab is not installed.\nRun: pip install 'kernel-workbench[lab]'")
    os.execv(sys.executable, [sys.executable, "-P", "-m", "jupyterlab", *options])


def _matching(topology: Topology, selector: str) -> Topology:
    matches = {device.id: device for device in select(topology, selector)}
    if not matches:
        raise DeviceError(f"No device matches {selector!r}.\n{inventory(topology)}")
    # A sub-device takes its parent's place.
    matches |= {device.id.rpartition("/")[0]: device for device in matches.values() if device.parts}
    kept = (
        replace(platform, devices=tuple(matches[d.id] for d in platform.devices if d.id in matches))
        for platform in topology.platforms
    )
    return Topology(tuple(platform for platform in kept if platform.devices))


def _devices(arguments: argparse.Namespace) -> int:
    if arguments.file:
        topology = Topology.from_json(arguments.file)
    else:
        topology = Topology.sample() if arguments.sample else discovery.topology()
    if arguments.selector is not None:
        topology = _matching(topology, arguments.selector)
    if arguments.json or arguments.hicr:
        print(topology.to_json() if arguments.json else topology.to_hicr())
    else:
        print(outline.text(topology, properties=arguments.all))
    return 0


def _doctor(_arguments: argparse.Namespace) -> int:
    from .core.doctor.checks import checks

    failures = 0
    for check in checks():
        failures += check.status == "failed"
        print(*map(outline.printable, str(check).splitlines()), sep="\n", flush=True)
    print(f"\n{plural(failures, 'check')} failed." if failures else "\nEverything that is installed works.")
    return 1 if failures else 0


def _peaks(arguments: argparse.Namespace) -> int:
    from .core.analysis.peaks import peaks

    found = peaks(arguments.selector, refresh=arguments.refresh)
    if arguments.json:
        print(json.dumps(found.as_dict(), indent=2))
    else:
        print(*map(outline.printable, str(found).splitlines()), sep="\n")
    return 0


def _install_sycl(_arguments: argparse.Namespace) -> int:
    from .core.runtime.sycl.install import install

    install()
    return 0


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="workbench", description="A workbench for OpenCL and SYCL kernels.")
    parser.add_argument("--version", action="version", version=f"kernel-workbench {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND")
    commands.add_parser("lab", help="start JupyterLab; further arguments go to it")

    devices = commands.add_parser("devices", help="list the platforms and devices")
    devices.set_defaults(run=_devices)
    devices.add_argument("selector", nargs="?", help="only these devices: gpu, cpu:1, an id, part of a name")
    form = devices.add_mutually_exclusive_group()
    form.add_argument("--all", action="store_true", help="with every property")
    form.add_argument("--json", action="store_true", help="as JSON, for Topology.from_json")
    form.add_argument("--hicr", action="store_true", help="as JSON in HiCR's format")
    source = devices.add_mutually_exclusive_group()
    source.add_argument("--file", type=Path, help="of a saved topology, in either format")
    source.add_argument("--sample", action="store_true", help="of a recorded machine with an NVIDIA H100")

    doctor = commands.add_parser("doctor", help="run a kernel on each driver, and say how to fix what fails")
    doctor.set_defaults(run=_doctor)

    peaks = commands.add_parser("peaks", help="measure a device's bandwidth, arithmetic rates and latency")
    peaks.set_defaults(run=_peaks)
    peaks.add_argument("selector", nargs="?", help="the device, if not the default one")
    peaks.add_argument("--refresh", action="store_true", help="measure again, though figures are stored")
    peaks.add_argument("--json", action="store_true", help="as JSON, in bytes, operations and seconds")

    sycl = commands.add_parser("install-sycl", help="install Intel's compiler for whole SYCL programs")
    sycl.set_defaults(run=_install_sycl)
    return parser


def _run(words: Sequence[str]) -> int:
    if words and words[0] == "lab":
        return _lab(words[1:])
    parser = _parser()
    arguments = parser.parse_args(words)
    if "run" in arguments:
        return int(arguments.run(arguments))
    parser.print_help()
    return 0


def main(argv: Sequence[str] | None = None) -> int:
    cast(io.TextIOWrapper, sys.stdout).reconfigure(errors="replace")
    try:
        status = _run(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
    except WorkbenchError as error:
        print(*map(outline.printable, f"workbench: {error}".split("\n")), sep="\n", file=sys.stderr)
        return 1
    except BrokenPipeError:
        # As after `| head`. Python would complain again when it flushes at exit.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except KeyboardInterrupt:
        return 130
    return status


if __name__ == "__main__":
    sys.exit(main())
