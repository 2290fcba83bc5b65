"""Whether a kernel can be split, and its variant whose ids read as in the whole range."""

import re
from collections import defaultdict
from pathlib import Path

from ...errors import LaunchError
from ...kernels.kernel import Kernel
from ...kernels.launch import Launch

_WHOLE_RANGE = dict(
    re.findall(r"^#define (\w+\(.*?\)) (.*)$", Path(__file__).with_name("whole_range.h").read_text(), re.M)
)
_SEES_THE_RANGE = re.compile(r"\bget_(global_size|global_offset|num_groups|group_id|global_linear_id)\b|##")
_SEES_GROUPS = re.compile(r"\b(\w*(local|group|barrier)\w*|__local)\b|##")
_SYCL_SEES_THE_RANGE = re.compile(
    r"\bget_(?:global_linear_id|global_range|group_(?:linear_)?(?:range|id)|nd_range|offset|linear_id|range)\b"
    r"|\bget_group\s*\(\s*[^\s)][^)]*\)|\bget_(?:work_)?group\s*(?:<[^>]*>)?\s*\(\s*\)\s*\[|\bget_root_group\b"
    r"|\b__spirv_\w+"
)
_SYCL_GROUP_VARIABLE = re.compile(
    r"(\w+)\s*[={(][^;={(]*\bget_(?:work_)?group\b|\bgroup\s*<[^>]*>\s*(?:const\b)?\s*&?\s*(\w+)"
)
_OPENCL_ATOMIC = re.compile(
    r"\b(?!atomic_(?:work_item_fence|u?int|u?long|float|double|flag)\b)((?:atomic|atom|__sync|__atomic|__c11_atomic"
    r"|__opencl_atomic)_\w*)(?:\s*\(\s*(?:\([^()]*\*\s*\)|[&(\s])*(\w*))?"
)
_SYCL_ATOMIC = re.compile(r"\b(atomic(?:_ref|_accessor)?|__atomic_\w+|__sync_\w+)\b(\s*<[^;{]*>)?")
_MACRO = re.compile(r"^[ \t]*#[ \t]*(?:define[ \t]+(\w+))?(?:\\\n|.)*", re.M)
_ATTRIBUTE = re.compile(r"__attribute__\s*\(\(.*?\)\)+|\[\[.*?\]\]", re.S)


def _reachable(code: str, name: str) -> list[str]:
    """The definitions that a kernel may use. All that is no plain function or macro counts as used."""
    pieces: dict[str, list[str]] = defaultdict(list)
    for macro in _MACRO.finditer(code):
        pieces[macro[1] or ""].append(macro[0])
    code, depth, start = _MACRO.sub("", code), 0, 0
    for mark in re.finditer(r"[{};]", code):
        depth += {"{": 1, "}": -1, ";": 0}[mark[0]]
        if depth <= 0:
            text, start, depth = code[start : mark.end()], mark.end(), 0
            function = re.match(r"[\w\s*&:<>,]*?\b(\w+)\s*\([^{]*\)\s*\{", _ATTRIBUTE.sub("", text))
            pieces[function[1] if function and "operator" not in function[0] else ""].append(text)
    pieces[""].append(code[start:])
    if name not in pieces or "##" in "".join(text for texts in pieces.values() for text in texts):
        return [text for texts in pieces.values() for text in texts]
    found, pending = [], [name, ""]
    while pending:
        for text in pieces.pop(pending.pop(), ()):
            found.append(text)
            pending += set(re.findall(r"\w+", text))
    return found


def _is_local(variable: str, function: str) -> bool:
    """Whether a function declares the variable in local memory, and nowhere in global memory."""

    def declared(space: str) -> bool:
        earlier = r"(?:\w+\s*(?:\[[^\]]*\]\s*)*,\s*)*"
        return bool(re.search(rf"\b(?:__)?{space}\s[\w\s*]*?{earlier}\b{variable}\b", function))

    return bool(variable) and declared("local") and not declared("global")


def _global_atomic(definitions: list[str], lang: str) -> str | None:
    for text in definitions:
        if lang == "sycl":
            uses = [use[1] for use in _SYCL_ATOMIC.finditer(text) if "local_space" not in (use[2] or "")]
        else:
            calls = (
                use for use in _OPENCL_ATOMIC.finditer(text) if use[2] is not None or text.lstrip()[:1] == "#"
            )
            uses = [use[1] for use in calls if not _is_local(use[2] or "", text)]
            # A function of the user's own is judged by its body.
            uses = [use for use in uses if not any(_defines(other, use) for other in definitions)]
        if uses:
            return uses[0]
    return None


def _defines(text: str, name: str) -> bool:
    return bool(re.match(rf"[\w\s*]*\b{name}\s*\([^;]*\{{", _ATTRIBUTE.sub("", text)))


def _part_bound_query(code: str) -> str | None:
    """What a SYCL kernel asks that would be answered for its part, not for the whole range."""
    if query := _SYCL_SEES_THE_RANGE.search(code):
        return query[0]
    groups = {found[1] or found[2] for found in _SYCL_GROUP_VARIABLE.finditer(code)}
    return next((f"{name}[...]" for name in sorted(groups) if re.search(rf"\b{name}\s*\[", code)), None)


class Splittable:
    """`kernel` is the variant to launch parts with. It `sees_groups` if the local size can matter to it."""

    def __init__(self, launch: Launch) -> None:
        name, program = launch.name, launch.kernel.program
        if program.form != "kernels":
            raise LaunchError(
                f"{name} is host code, which launches its own kernels. Only a kernel can be split."
            )
        request = program.request
        if request.search_dirs:
            raise LaunchError(
                f"{name} cannot be split: a macro names one of its headers, so its atomics cannot be seen.\n"
                "Include the header by its name."
            )
        macros = "".join(f"#define {macro} {text}\n" for macro, text in request.defines)
        definitions = _reachable(macros + request.source.all_code(), name)
        code = "\n".join(definitions)
        atomic = _global_atomic(definitions, program.lang)
        if not atomic and re.search(r"\b_*asm_*\b", code):
            texts = " ".join([request.source.text, *request.source.headers.values()])
            atomic = next(iter(re.findall(r"\b(?:atom|red)\.(?!shared)[\w.]+", texts)), None)
        if atomic:
            raise LaunchError(
                f"{name} cannot be split: it uses {atomic} on what may be global memory, and each device would "
                "update a copy of its own.\nWrite one result for each work-group and combine them afterwards. "
                "Atomics on memory that the same function declares local are fine."
            )
        if program.lang == "sycl" and (query := _part_bound_query(code)):
            raise LaunchError(
                f"{name} cannot be split: in SYCL, {query} would answer for one device's part of the range.\n"
                "Use get_global_id, get_local_id and get_local_range, and pass the sizes as arguments. "
                "A work-group's id is get_global_id(d) / get_local_range(d)."
            )
        self.sees_groups = bool(_SEES_GROUPS.search(code))
        self.kernel = (
            _whole_range(launch)
            if program.lang == "opencl" and _SEES_THE_RANGE.search(code)
            else launch.kernel
        )


def _whole_range(launch: Launch) -> Kernel:
    sizes, offsets = (*launch.global_size, 1, 1)[:3], (*(launch.global_offset or ()), 0, 0, 0)[:3]
    numbers = {"WB_SIZES": sizes, "WB_OFFSETS": offsets}
    return launch.kernel.define(
        **_WHOLE_RANGE, **{k: ", ".join(f"{n}UL" for n in v) for k, v in numbers.items()}
    )
