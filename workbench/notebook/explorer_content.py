"""What the explorer shows, as JSON for explorer.js and as static HTML for a saved notebook."""

from collections.abc import Container, Mapping, Sequence
from html import escape
from typing import Any

from ..core.devices import outline
from ..core.devices.glossary import MEANINGS, SPACE_MEANINGS, readable
from ..core.devices.model import Device, Platform, Topology
from ..core.devices.selectors import best_first
from ..core.runtime.worker import remote_start
from ..core.units import format_bytes, plural

Json = dict[str, Any]


def _notes(device: Device, same: Sequence[str], here: bool) -> list[str]:
    notes = []
    if not here:
        origin = f" (host: {device.host})" if device.host else ""
        notes.append(
            f"From a loaded topology{origin}. It is not on this machine, so kernels cannot run on it."
        )
    if device.simulator:
        notes.append("A simulator that checks kernels. Its times say nothing about hardware.")
    if same:
        notes.append(f"The same hardware as {', '.join(same)}, under another driver.")
    return notes


def _halves(device: Device) -> str:
    half = device.compute_units // 2
    return f"{half}, {device.compute_units - half}" if half and device.max_parts > 1 else ""


def describe(topology: Topology, parts: Mapping[str, Sequence[Device]], here: Container[str]) -> Json:
    """`parts` has the sub-devices to show under each device's id; `here` the ids that can run kernels."""
    same = topology.same_hardware()
    # Devices have most property values in common, so each distinct one is formatted and sent once.
    rows: dict[tuple[str, Any], int] = {}

    def entry(device: Device, platform: Platform) -> Json:
        properties = (*device.properties.items(), *platform.properties.items())
        sized, ways = outline.spaces(device)
        return {
            "id": device.id,
            "name": device.name,
            "kind": outline.kind_name(device) + ", on Dask" * bool(remote_start(device)),
            "here": device.id in here,
            "units": device.compute_units,
            "units_text": plural(device.compute_units, "compute unit"),
            "spaces": [(s.kind, format_bytes(s.size), SPACE_MEANINGS.get(s.kind)) for s in sized],
            "ways": [(kind, SPACE_MEANINGS.get(kind)) for kind in ways],
            "features": outline.features(device),
            "notes": _notes(device, same.get(device.id, ()), device.id in here),
            "partition": _halves(device),
            "properties": [rows.setdefault(row, len(rows)) for row in properties],
            "parts": [entry(part, platform) for part in parts.get(device.id, ())],
        }

    platforms = [
        {
            "name": p.name,
            "host": host,
            "version": outline.platform_version(p),
            "devices": [entry(d, p) for d in p.devices],
        }
        for host, group in outline.by_host(topology).items()
        for p in group
    ]
    return {
        "platforms": platforms,
        "problems": [vars(problem) for problem in topology.problems],
        "properties": [(name, readable(name, value)) for name, value in rows],
        "meanings": MEANINGS,
        "summary": f"{plural(len(topology.devices), 'device')} on {plural(len(platforms), 'platform')}",
        "best": next((device.id for device in best_first(topology.devices)), None),
    }


def _html(node: outline.Node) -> str:
    title = escape(outline.printable(node.title))
    if not node.children:
        return f"<div>{title}</div>"
    note = f' <span style="opacity:0.7">{escape(outline.printable(node.note))}</span>'
    children = "".join(map(_html, node.children))
    body = f'<div style="margin-left:1.5em">{children}</div>'
    return f"<details open><summary><b>{title}</b>{note}</summary>{body}</details>"


def static_tree(topology: Topology) -> str:
    """The tree as HTML with no script. The classes keep MathJax off a name that holds dollar signs."""
    return f'<div class="tex2jax_ignore mathjax_ignore">{"".join(map(_html, outline.nodes(topology)))}</div>'
