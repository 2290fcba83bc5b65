"""All that differs between OpenCL C and SYCL in a generated kernel."""

import re
from collections.abc import Mapping
from dataclasses import dataclass

from ...runtime.c_types import c_name
from .graph import DType


@dataclass(frozen=True)
class Dialect:
    """Each text is a format string. Indices of ids count from the fastest dimension."""

    lang: str
    preamble: str
    exact: str
    head: str
    pointer: str
    restrict: str
    local_array: str
    barrier: str
    constants: str
    ids: Mapping[str, str]
    namespace: str
    load_half: str
    store_half: str
    round_half: str

    def id(self, which: str, axis: int, dimensions: int) -> str:
        return self.ids[which].format(axis if self.lang == "opencl" else dimensions - 1 - axis)

    def range(self, sizes: tuple[int, ...]) -> tuple[int, ...]:
        """Sizes that are given with the slowest dimension first, in the language's own order."""
        return sizes[::-1] if self.lang == "opencl" else sizes

    def type(self, dtype: DType) -> str:
        """The type of a value. A float16 is held in a float."""
        return "float" if dtype == "f2" else self.stored_type(dtype) if dtype.kind != "b" else "bool"

    def stored_type(self, dtype: DType) -> str:
        name = "uchar" if dtype.kind == "b" else str(c_name(dtype))
        if self.lang == "opencl":
            return name
        return {"half": "sycl::half", "char": "signed char"}.get(name, re.sub("^u", "unsigned ", name))

    def qualified(self, code: str) -> str:
        """`code`, with the calls of built-in functions as the language spells them."""
        return re.sub(
            r"\b(?!if\b|for\b|sizeof\b)[a-z][a-z0-9]*\(", lambda call: self.namespace + call[0], code
        )


OPENCL = Dialect(
    lang="opencl",
    preamble="",
    exact="#pragma OPENCL FP_CONTRACT OFF",
    head="__kernel void {name}({parameters})",
    pointer="__global {}",
    restrict="restrict ",
    local_array="__local {type} {name}{shape};",
    barrier="barrier(CLK_LOCAL_MEM_FENCE);",
    ids={"global": "get_global_id({})", "group": "get_group_id({})", "local": "get_local_id({})"},
    constants="enum {{ {} }};",
    namespace="",
    load_half="vload_half({index}, {array})",
    store_half="vstore_half({value}, {index}, {array});",
    round_half="round_to_half({})",
)
SYCL = Dialect(
    lang="sycl",
    preamble="#include <sycl/sycl.hpp>",
    exact="#pragma clang fp contract(off)",
    head="void {name}(sycl::nd_item<{dimensions}> item, {parameters})",
    pointer="{}",
    restrict="__restrict ",
    local_array="auto &{name} = *sycl::ext::oneapi::group_local_memory_for_overwrite<{type}{shape}>(item.get_group());",
    barrier="sycl::group_barrier(item.get_group());",
    ids={"global": "item.get_global_id({})", "group": "item.get_group({})", "local": "item.get_local_id({})"},
    constants="constexpr int {};",
    namespace="sycl::",
    load_half="(float){array}[{index}]",
    store_half="{array}[{index}] = {value};",
    round_half="(float)sycl::half({})",
)
DIALECTS = {dialect.lang: dialect for dialect in (OPENCL, SYCL)}
