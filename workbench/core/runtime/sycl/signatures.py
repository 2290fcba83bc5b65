"""Parameters, from the reports that include/workbench/describe.hpp leaves in the compiler's log."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from ..messages import Parameter
from .functions import Declarator, Function
from .info import SyclParameter

_REPORT = re.compile(r"warning: 'workbench_report<([-\d, ]+)>' is deprecated")
_POINTEE = re.compile(r"(?:const )?(.*?)(?: const)? ?[*&](?: ?(?:const|__restrict\w*))*")
_WRAPPED = re.compile(
    r".*(?:_ptr|_accessor|work_group_memory)<(?:const )?((?:[^,<]|<.*?>)*?)(?:\[[^]]*\])?(?:,.*)?>( ?&)?"
)


class _Refused(Exception):
    """No NumPy value can stand for this type."""


@dataclass(frozen=True)
class Signature:
    """`spaces` are those of describe.hpp. `problem` says why Python cannot call it, if so.

    `dimensions` is 0 for a single task or a host function. `grouped` kernels can see their work-group.
    """

    function: Function
    index: int
    dimensions: int
    grouped: bool
    parameters: tuple[Parameter, ...]
    spaces: tuple[str, ...]
    fixed_bytes: dict[int, int]
    problem: str


def _fields(members: list[Any]) -> Iterator[tuple[str, int, np.dtype[Any]]]:
    for member in filter(None, members):
        if "type" in member:
            yield member["name"], member["offset"], _dtype(member["type"])
            continue
        inner = list(_fields(member["fields"]))
        if "name" not in member:  # A base class.
            yield from inner
        elif [name for name, _, _ in inner] == ["_M_elems"]:  # std::array
            yield member["name"], *inner[0][1:]
        elif inner:
            start = min(offset for _, offset, _ in inner)
            yield member["name"], start, _struct([(name, at - start, kind) for name, at, kind in inner])


def _alignment(dtype: np.dtype[Any]) -> int:
    if dtype.base.fields is None:
        return dtype.base.alignment
    return max((_alignment(field[0]) for field in dtype.base.fields.values()), default=1)


def _struct(fields: Sequence[tuple[str, int, np.dtype[Any]]], size: int | None = None) -> np.dtype[Any]:
    end = max((offset + dtype.itemsize for _, offset, dtype in fields), default=0)
    overlap = sum(dtype.itemsize for _, _, dtype in fields) > end
    if size is None:
        step = max(_alignment(dtype) for _, _, dtype in fields)
        packed = any(offset % _alignment(dtype) for _, offset, dtype in fields)
        size = end if packed else -(-end // step) * step
    if overlap or not fields or len({name for name, _, _ in fields}) < len(fields):
        return np.dtype(f"V{size}")
    names, offsets, formats = map(list, zip(*fields, strict=True))
    return np.dtype({"names": names, "formats": formats, "offsets": offsets, "itemsize": size})


def _dtype(node: dict[str, Any]) -> np.dtype[Any]:
    match node["kind"]:
        case "refused":
            raise _Refused(node["why"])
        case "vector" if node["count"] == 1:
            return _dtype(node["of"])
        case "vector" | "array":
            inner = _dtype(node["of"])
            count = 4 if node["kind"] == "vector" and node["count"] == 3 else node["count"]
            return np.dtype((inner.base, (count, *inner.shape)))
        case "struct":
            return _struct(list(_fields(node["layout"])), node["size"])
    return np.dtype(f"{node['kind']}{node['size']}")


def _parameter(position: int, written: Declarator, report: dict[str, Any], kernel: bool) -> Parameter:
    node, space = report["type"], report["space"]
    dtype = None if node["kind"] == "void" else _dtype(node)
    lanes = node["count"] if node["kind"] == "vector" else 1
    name = written.name or f"arg{position}"
    match = _WRAPPED.fullmatch(written.type_name) if space != "private" else None
    match = match or _POINTEE.fullmatch(written.type_name)
    type_name = match[1] if match else written.type_name.removeprefix("const ").removesuffix("[]")
    if space == "private":
        return Parameter(name, "value", type_name, dtype=dtype, lanes=lanes)
    if space == "global":
        # A plain pointer takes an array or local memory.
        space = "generic" if kernel and "_ptr<" not in written.type_name else space
        return SyclParameter(name, "pointer", type_name, space, report["const"], dtype, lanes)
    if space == "fixed" and node["kind"] == "array":
        dtype = _dtype(node["of"])
    return SyclParameter(name, "local", type_name, "local", False, dtype, lanes, written.type_name)


def read(log: str, functions: Sequence[Function]) -> list[Signature]:
    """The signature of each function that was reported on."""
    reports = (
        json.loads(bytes(int(code) % 256 for code in codes.split(","))) for codes in _REPORT.findall(log)
    )
    signatures = []
    for index, report in sorted({report["index"]: report for report in reports}.items()):
        function, parameters, problem = functions[index], [], ""
        described = report["parameters"][:-1]
        for position, pair in enumerate(zip(function.parameters[function.leading :], described, strict=True)):
            try:
                parameters.append(_parameter(position, *pair, function.role == "kernel"))
            except _Refused as why:
                problem = f"its parameter `{pair[0].type_name} {pair[0].name}` {why}"
                if re.search(r"\b(\w*accessor|stream|buffer)\b", pair[0].type_name):
                    problem = problem.replace(str(why), "can only be made by host code")
        spaces = tuple(parameter["space"] for parameter in described)
        fixed = {
            i: _dtype(p["type"]).itemsize
            for i, p in enumerate(described)
            if p["space"] == "fixed" and not problem
        }
        shape = report["dimensions"], report["grouped"]
        signatures.append(Signature(function, index, *shape, tuple(parameters), spaces, fixed, problem))
    return signatures
