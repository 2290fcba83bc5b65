"""Asks the compiler what typedefs and structs are, without generating or running any code.

Each question is a declaration such as `char (*a)[7][sizeof(T) + 1]`, followed by a misuse of it.
The compiler's error message prints the type, and with it the number of the question and its
answer. A question that makes no sense, say about a field that `#if` removed, just gets no answer.
"""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from ..c_types import LANES, SCALARS, Element, builtin_type
from ..declarations import Declarations, Member
from ..source import Source
from .compiler import Compiler

# Bounds the probe for types that nest very deeply; what lies beyond is checked by size alone.
MOST_QUESTIONS = 6000

_ANSWER = re.compile(r"error.*'char \([^)]*\)\[(\d+)\]\[(\d+)\]'")
_BUILTINS = [
    "signed char",
    *(f"{scalar}{n}" for scalar in SCALARS if scalar != "bool" for n in ("", *LANES)),
    "bool",
]


def _type_code_macros() -> str:
    """`WB_CODE(space, pointer)` is 1 + the index in `_BUILTINS` of what it points to, or 0."""
    # Not _Generic, which on NVIDIA always takes the default.
    groups: dict[str, list[str]] = {"cl_khr_fp64": [], "cl_khr_fp16": [], "__OPENCL_VERSION__": []}
    for code, name in enumerate(_BUILTINS, 1):
        needs = "cl_khr_fp64" if "double" in name else "cl_khr_fp16" if re.match(r"half\d", name) else None
        term = f"+ {code} * __builtin_types_compatible_p(__typeof__(p), s const volatile {name} *)"
        groups[needs or "__OPENCL_VERSION__"].append(term)
    lines = [
        f"#undef {name}" for name in _BUILTINS if "double" not in name and " " not in name and name != "bool"
    ]
    for feature, terms in groups.items():
        define = f"#define WB_{feature}(s, p)"
        lines += [f"#ifdef {feature}", f"{define} {' '.join(terms)}", "#else", define, "#endif"]
    return "\n".join([*lines, f"#define WB_CODE(s, p) 0 {' '.join(f'WB_{name}(s, p)' for name in groups)}"])


class _Probe:
    """Each method that asks returns the function that reads the answer once it has come."""

    def __init__(self, declarations: Declarations) -> None:
        self._declarations = declarations
        self.questions: list[str] = []
        self.answers: dict[int, int] = {}

    def _ask(self, root: str, space: str, expression: str) -> Callable[[], int | None]:
        number = len(self.questions) + 1
        self.questions.append(
            f"{{ __{space} const volatile {root} *wb_p; "
            f"char (*wb_a)[{number}][1 + ({expression})]; float wb_f = wb_a; }}"
        )
        return lambda: self.answers.get(number)

    def element(self, root: str, space: str, path: str, member: Member) -> Callable[[], Element | None]:
        """Ask about the part `path` of the type `root`."""
        value = f"(*wb_p){path}"
        size = self._ask(root, space, f"sizeof({value})")
        dimensions, members = self._declarations.resolve(member)
        if dimensions:
            inner = self.element(root, space, f"{path}[0]", Member("", "", dimensions - 1, members))
            return lambda: _array_of(inner(), size())
        code = self._ask(root, space, f"WB_CODE(__{space}, &{value})")
        is_integer = self._ask(root, space, f"sizeof({value} % 2)")
        fields = {}
        for field in members or ():
            if len(self.questions) < MOST_QUESTIONS:
                designator = f"{path}.{field.name}"
                offset = self._ask(
                    root, space, f"__builtin_offsetof(struct {{ {root} wb; }}, wb{designator})"
                )
                fields[field.name] = (offset, self.element(root, space, designator, field))
        start = (
            self._ask(root, space, f"__builtin_offsetof(struct {{ {root} wb; }}, wb{path})")
            if fields
            else int
        )

        def read() -> Element | None:
            length, index = size(), code()
            if not length:
                return None
            if index and index <= len(_BUILTINS):
                return builtin_type(_BUILTINS[index - 1])
            if is_integer() and length in (1, 2, 4, 8):
                return np.dtype(f"i{length}"), 1
            known = {
                name: (_as_field(part), position - (start() or 0))
                for name, (offset, element) in fields.items()
                if (position := offset()) is not None and (part := element()) is not None
            }
            formats, offsets = [entry[0] for entry in known.values()], [entry[1] for entry in known.values()]
            return np.dtype(
                {"names": list(known), "formats": formats, "offsets": offsets, "itemsize": length}
            ), 1

        return read


def _as_field(element: Element) -> np.dtype[Any]:
    """In a struct, a three-vector's fourth lane is padding."""
    dtype, lanes = element
    return np.dtype((dtype.base, (3,))) if lanes == 3 else dtype


def _array_of(element: Element | None, size: int | None) -> Element | None:
    if element is None or not size:
        return None
    dtype = element[0]
    return np.dtype((dtype.base, (size // dtype.itemsize, *dtype.shape))), 1


def probe_types(spaces: Mapping[str, str], compiler: Compiler, source: Source) -> dict[str, Element]:
    """What each type is, given by its name and the address space it is used in."""
    probe = _Probe(Declarations(source.all_code()))
    readers = {name: probe.element(name, space, "", Member("", name)) for name, space in spaces.items()}
    text = "\n".join([compiler.text, "", _type_code_macros(), "void wb_probe(void) {", *probe.questions, "}"])
    probe.answers = {
        int(number): int(value) - 1 for number, value in _ANSWER.findall(compiler.compile(text).log)
    }
    return {name: element for name, read in readers.items() if (element := read()) is not None}
