"""Traces as JSON."""

import json
import os
from pathlib import Path

import numpy as np

from ..devices.model import Platform, Topology
from ..errors import ArgumentError
from .trace import Trace

FORMAT, VERSION = "kernel-workbench trace", 1
_NUMBERS = {"seconds": float, "plain_seconds": float, "groups_per_unit": int, "theoretical": float}


def write(trace: Trace) -> str:
    topology = Topology((Platform(trace.device.platform, (trace.device,)),))
    fields = {name: getattr(trace, name) for name in ("name", "global_size", "local_size", *_NUMBERS)}
    fields |= {
        "starts_ns": np.rint(trace.starts * 1e9).astype(np.int64).tolist(),
        "ends_ns": np.rint(trace.ends * 1e9).astype(np.int64).tolist(),
        "units": None if trace.units is None else trace.units.tolist(),
        "topology": json.loads(topology.to_json()),
    }
    return json.dumps({"format": FORMAT, "version": VERSION, **fields}, separators=(",", ":"))


def _trace(text: str | bytes) -> Trace:
    fields = json.loads(text.removeprefix("\ufeff") if isinstance(text, str) else text)
    if (fields["format"], fields["version"]) != (FORMAT, VERSION):
        raise ValueError(
            f"it is version {fields['version']} of {fields['format']!r}, and not {VERSION} of a trace"
        )
    starts, ends = np.array([fields["starts_ns"], fields["ends_ns"]], np.int64) * 1e-9
    units = None if fields["units"] is None else np.array(fields["units"], np.uint16).astype(np.int64)
    numbers = {name: kind(fields[name]) for name, kind in _NUMBERS.items()}
    if starts.ndim != 1 or not len(starts) or (units is not None and units.shape != starts.shape):
        raise ValueError("its lists are empty or differ in length")
    if starts.min() < 0 or (ends < starts).any() or not all(0 < n < np.inf for n in numbers.values()):
        raise ValueError("it has impossible times")
    return Trace(
        str(fields["name"]),
        Topology.from_json(json.dumps(fields["topology"])).devices[0],
        tuple(map(int, fields["global_size"])),
        tuple(map(int, fields["local_size"])),
        starts,
        ends,
        units,
        **numbers,
        recorded=True,
    )


def read(text: str | bytes | os.PathLike[str]) -> Trace:
    try:
        return _trace(Path(text).read_bytes() if isinstance(text, os.PathLike) else text)
    except (OSError, ValueError, TypeError, LookupError, OverflowError, RecursionError) as error:
        cause = f"it has no {error}" if isinstance(error, KeyError) else str(error)
        raise ArgumentError(
            f"Cannot read the trace: {cause:.200}.\nPass the text that Trace.to_json() gave, or a Path to it."
        ) from None
