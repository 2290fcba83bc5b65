"""A topology as a tree of short lines, for terminals and saved notebooks."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ..units import format_bytes, plural
from .glossary import readable
from .model import Device, MemorySpace, Platform, Topology

KIND_NAMES = {"cpu": "CPU", "gpu": "GPU", "accelerator": "accelerator", "custom": "custom"}


@dataclass(frozen=True)
class Node:
    title: str
    note: str = ""
    children: Sequence["Node"] = ()


def kind_name(device: Device) -> str:
    return "simulator" if device.simulator else KIND_NAMES[device.kind]


def platform_version(platform: Platform) -> str:
    """`OpenCL 3.0 CUDA 13.0.97`, without the list of build options that PoCL appends."""
    return " ".join(platform.version.split()[:4])


def features(device: Device) -> list[str]:
    """`OpenCL 3.0`, `SYCL`, `fp64` and the like."""
    offered = {
        "OpenCL {}.{}".format(*device.version): any(device.version),
        "SYCL": "sycl" in device.apis,
        "fp64": device.fp64,
        "fp16": device.fp16,
        "images": device.properties.number("CL_DEVICE_IMAGE_SUPPORT"),
        "shares host memory": device.shares_host_memory,
    }
    return [name for name, present in offered.items() if present]


def spaces(device: Device) -> tuple[list[MemorySpace], list[str]]:
    """The spaces with a size of their own, and the kinds of SVM and USM, which all have global memory's."""
    ways = [space.kind for space in device.memory_spaces if space.kind.startswith(("svm-", "usm-"))]
    return [space for space in device.memory_spaces if not space.kind.startswith(("svm-", "usm-"))], ways


def _device(device: Device, same: Sequence[str], properties: bool) -> Node:
    sized, ways = spaces(device)
    group = device.properties.number("CL_DEVICE_MAX_WORK_GROUP_SIZE")
    lines = [
        plural(device.compute_units, "compute unit") + (f", work-groups of up to {group}" if group else ""),
        ", ".join(f"{space.kind} {format_bytes(space.size)}" for space in sized),
        ", ".join(ways),
        ", ".join(features(device)),
        f"the same hardware as {', '.join(same)}" if same else "",
    ]
    children = [Node(line) for line in lines if line]
    if properties:
        children += [Node(f"{name}: {readable(name, value)}") for name, value in device.properties.items()]
    return Node(device.name, f"{kind_name(device)}, {device.id}", children)


def by_host(topology: Topology) -> dict[str, list[Platform]]:
    """A platform with no device names no host, and stays with the one listed before it."""
    hosts: dict[str, list[Platform]] = {}
    host = next((device.host for device in topology.devices), "")
    for platform in topology.platforms:
        host = platform.devices[0].host if platform.devices else host
        hosts.setdefault(host, []).append(platform)
    return hosts


def nodes(topology: Topology, *, properties: bool = False) -> list[Node]:
    same = topology.same_hardware()

    def branch(platform: Platform) -> Node:
        devices = [_device(device, same.get(device.id, ()), properties) for device in platform.devices]
        return Node(platform.name, platform_version(platform), devices)

    found = [
        Node(host or "Unknown host", "host", [*map(branch, ps)]) for host, ps in by_host(topology).items()
    ]
    if len(found) == 1:
        found = list(found[0].children)
    found += [Node(f"Broken driver {p.driver}", "", (Node(p.cause), Node(p.fix))) for p in topology.problems]
    return found or [Node("No OpenCL driver was found. `workbench doctor` says how to get one.")]


def printable(line: str) -> str:
    """A driver's or a file's text, with control characters spelled out so that no terminal obeys them."""
    return line if line.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


def _lines(node: Node, lead: str, indent: str) -> Iterator[str]:
    yield lead + printable(f"{node.title}  ({node.note})" if node.note else node.title)
    for position, child in enumerate(node.children, 1):
        branch, below = ("└─ ", "   ") if position == len(node.children) else ("├─ ", "│  ")
        yield from _lines(child, indent + branch, indent + below)


def text(topology: Topology, *, properties: bool = False) -> str:
    return "\n".join(line for node in nodes(topology, properties=properties) for line in _lines(node, "", ""))
