"""A topology as JSON, and back."""

import dataclasses
import json
import reprlib
from os import PathLike

from ..errors import DeviceError
from ..units import format_bytes
from . import hicr
from .fields import Field
from .model import (
    KINDS,
    Device,
    MemorySpace,
    Part,
    Platform,
    Problem,
    Properties,
    Topology,
    Value,
)

FORMAT, VERSION = "kernel-workbench-topology", 1
LARGEST_TEXT = 64 * 2**20  # about 5,000 devices with all their properties
MOST_COMPUTE_UNITS = 2**20


def _plain(value: object) -> object:
    if isinstance(value, Properties):
        return dict(value)
    assert dataclasses.is_dataclass(value), value
    return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}


def write(topology: Topology) -> str:
    whole = {"format": FORMAT, "version": VERSION, **vars(topology)}
    return json.dumps(whole, default=_plain, indent=1)


def _value(field: Field) -> Value:
    if isinstance(field.value, int):
        return field.value
    if isinstance(field.value, str):
        return field.text()
    if not isinstance(field.value, list):
        field.refuse("text, a whole number, true, false or a list")
    if field.value and isinstance(field.value[0], str):
        return tuple(entry.text() for entry in field.entries())
    return tuple(entry.count() for entry in field.entries())


def _properties(field: Field) -> Properties:
    return Properties({name: _value(member) for name, member in field.members().items()})


def _part(field: Field) -> Part:
    counts = tuple(entry.count(MOST_COMPUTE_UNITS) for entry in field["counts"].entries())
    if not counts:
        field["counts"].refuse("a list with at least one number")
    return Part(counts, field["index"].count(len(counts) - 1))


def _device(field: Field, ids: set[str]) -> Device:
    if field["id"].text() in ids:
        field["id"].refuse("different from the id of every other device")
    ids.add(field["id"].text())
    spaces = field["memory_spaces"].entries()
    return Device(
        id=field["id"].text(),
        name=field["name"].text(),
        platform=field["platform"].text(),
        kind=field["kind"].choice(KINDS),
        vendor=field["vendor"].text(),
        apis=tuple(api.text() for api in field["apis"].entries()),
        compute_units=field["compute_units"].count(MOST_COMPUTE_UNITS),
        memory_spaces=tuple(MemorySpace(space["kind"].text(), space["size"].count()) for space in spaces),
        simulator=field["simulator"].flag(),
        hardware=field["hardware"].text(),
        host=field["host"].text(),
        driver=field["driver"].text(),
        index=field["index"].count(),
        parts=tuple(map(_part, field["parts"].entries())),
        properties=_properties(field["properties"]),
    )


def _topology(root: Field) -> Topology:
    root["format"].choice([FORMAT])
    if root["version"].count() != VERSION:
        raise DeviceError(
            f'The topology has "version" {root["version"].value}, and this workbench reads version {VERSION}.'
            "\nUpgrade kernel-workbench, or save the topology again with this version."
        )
    ids: set[str] = set()
    platforms = tuple(
        Platform(
            platform["name"].text(),
            tuple(_device(device, ids) for device in platform["devices"].entries()),
            _properties(platform["properties"]),
        )
        for platform in root["platforms"].entries()
    )
    problems = root["problems"].entries()
    return Topology(
        platforms, tuple(Problem(p["driver"].text(), p["cause"].text(), p["fix"].text()) for p in problems)
    )


def _parse(source: str | bytes | PathLike[str]) -> object:
    if isinstance(source, PathLike):
        try:
            with open(source, "rb") as file:
                source = file.read(LARGEST_TEXT + 1)
        except OSError as error:
            raise DeviceError(f"Cannot read the topology {source!s}: {error.strerror}.") from None
    if not isinstance(source, str | bytes):
        raise DeviceError(f"Cannot read a topology from {reprlib.repr(source)}.\nPass JSON text or a Path.")
    if len(source) > LARGEST_TEXT:
        raise DeviceError(f"The topology is larger than the limit of {format_bytes(LARGEST_TEXT)}.")
    try:
        return json.loads(source.removeprefix("\ufeff") if isinstance(source, str) else source)
    except (ValueError, RecursionError) as error:
        raise DeviceError(
            f"The topology is not JSON: {error}.\n"
            "Pass the text that to_json() or to_hicr() wrote, or a pathlib.Path to a file that holds it."
        ) from None


def read(source: str | bytes | PathLike[str]) -> Topology:
    root = Field(_parse(source))
    return hicr.read(root) if {"Devices", "Metadata"} & root.members().keys() else _topology(root)
