"""One node as a C expression with NumPy's meaning."""

import enum
import math
import re
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from .dialects import Dialect
from .graph import FLOAT32, DType, Node
from .operations import HELPERS, TEMPLATES


class Binding(enum.IntEnum):
    """How tightly an expression holds together."""

    LOOSE = enum.auto()
    SUM = enum.auto()
    PRODUCT = enum.auto()
    UNARY = enum.auto()
    ATOM = enum.auto()


class Code(NamedTuple):
    text: str
    binding: Binding = Binding.ATOM

    def within(self, least: int) -> str:
        return self.text if self.binding >= least else f"({self.text})"


_ARITHMETIC = {"+": Binding.SUM, "-": Binding.SUM, "*": Binding.PRODUCT, "/": Binding.PRODUCT}
_INTEGER_SUFFIXES = {"u4": "u", "i8": "L", "u8": "UL"}


class Expressions:
    """`helpers` collects the definitions that the expressions so far need."""

    def __init__(self, dialect: Dialect, *, slow_hypot: bool) -> None:
        self.dialect, self._slow_hypot = dialect, slow_hypot
        self.helpers: dict[str, str] = {}

    def literal(self, value: float, dtype: DType) -> Code:
        if dtype.kind == "b":
            return Code("true" if value else "false")
        if dtype.kind != "f":
            suffix = _INTEGER_SUFFIXES.get(dtype.str[1:], "")
            if dtype.itemsize >= 4 and value == np.iinfo(dtype).min < 0:
                return Code(f"{value + 1}{suffix} - 1", Binding.SUM)
            text = f"{value}{suffix}"
        elif math.isfinite(value):
            text = repr(float(value)) if dtype.itemsize == 8 else f"{np.float32(value)!s}f"
        else:
            name = "NAN" if math.isnan(value) else "INFINITY" if value > 0 else "-INFINITY"
            return Code(f"({self.dialect.type(dtype)}){name}", Binding.UNARY)
        return Code(text, Binding.UNARY if text[0] == "-" else Binding.ATOM)

    def as_type(self, code: Code, dtype: DType) -> Code:
        return Code(f"({self.dialect.type(dtype)}){code.within(Binding.UNARY)}", Binding.UNARY)

    def _rounded_to_half(self, code: Code) -> Code:
        if not self.dialect.namespace:
            self.helpers["round_to_half"] = HELPERS["round_to_half"]
        return Code(self.dialect.round_half.format(code.text), Binding.UNARY)

    def convert(self, code: Code, source: DType, target: DType) -> Code:
        if source == target or (source == "f2" and target == FLOAT32):
            return code
        if target.kind == "b":
            return Code(f"{code.within(Binding.SUM)} != 0", Binding.LOOSE)
        if source.kind == "f" and target.kind != "f" and target.itemsize < 4 + (target.kind == "u"):
            # Through a wider type, so that values out of range wrap around as they do in NumPy.
            code = self.as_type(code, np.dtype("i8" if target.itemsize == 4 else "i4"))
        code = self.as_type(code, target)
        return self._rounded_to_half(code) if target == "f2" else code

    def _filled_in(self, template: str, dtype: DType) -> str:
        unsigned = np.dtype("u8" if dtype.itemsize == 8 else "u4")
        code = re.sub(r"_T\b", f"_{dtype.name}", self.dialect.qualified(template))
        return re.sub(
            r"\b[TU]\b", lambda name: self.dialect.type(dtype if name[0] == "T" else unsigned), code
        )

    def operation(self, node: Node, operands: Sequence[Code]) -> Code:
        codes = [
            self.convert(code, arg.dtype, dtype)
            for code, arg, dtype in zip(operands, node.args, node.data, strict=True)
        ]
        if node.op == "cast":
            return codes[0]
        dtype = FLOAT32 if node.data[-1] == "f2" else node.data[-1]
        template = TEMPLATES[node.op, dtype.kind]
        if node.op == "hypot" and dtype == FLOAT32 and self._slow_hypot:
            template = "hypotenuse_T({0}, {1})"
        if dtype.itemsize == 1 or (dtype.itemsize == 2 and node.op != "multiply") or dtype in ("u4", "u8"):
            template = template.replace("(U)", "")  # These cannot overflow a signed type.
        for helper in re.findall(r"\w+_T\b", template):
            self.helpers[f"{helper} {dtype}"] = self._filled_in(HELPERS[helper], dtype)
        code = _format(self._filled_in(template, dtype), codes)
        if node.dtype == "f2" and node.op != "where":
            return self._rounded_to_half(code)
        widened = node.dtype.itemsize < 4 or "(U)" in template
        if node.dtype.kind in "iu" and widened and code.binding != Binding.ATOM:
            return self.as_type(code, node.dtype)
        return code


def _format(template: str, codes: list[Code]) -> Code:
    if template == "{0}":
        return codes[0]
    if re.fullmatch(r"[\w:]+(\(.*\))?", template):
        return Code(template.format(*(code.text for code in codes)))
    if match := re.fullmatch(r"\{0\} ([-+*/]) \{1\}", template):
        binding = _ARITHMETIC[match[1]]
        return Code(template.format(codes[0].within(binding), codes[1].within(binding + 1)), binding)
    if " " not in template:
        return Code(template.format(codes[0].within(Binding.ATOM)), Binding.UNARY)
    least = Binding.SUM if re.search("[<>=?]", template) else Binding.UNARY
    return Code(template.format(*(code.within(least) for code in codes)), Binding.LOOSE)
