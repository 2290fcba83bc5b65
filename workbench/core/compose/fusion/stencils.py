"""A stencil as C statements, with the result that `scipy.ndimage` gives."""

import itertools
from collections.abc import Callable, Iterable

import numpy as np

from .expressions import Binding, Code, Expressions
from .graph import FLOAT32, FLOAT64, INT64, DType, Node, Pair, Stencil
from .neighbourhoods import factors

# The source's value at an offset in y and x, given as a number or as a variable's name.
Reader = Callable[[int | str, int | str], Code]

# More terms than these are a loop over a table.
MOST_TERMS = 49
# Whole weights divided by up to this power of two are exact in integers.
_FINEST_FRACTION = 1 << 16


def _table(stencil: Stencil) -> tuple[np.ndarray[tuple[int, int], DType], Pair]:
    """The weights, and the offset of the first."""
    offsets = np.array([offset for offset, _ in stencil.taps])
    corner = offsets.min(axis=0)
    table = np.zeros(offsets.max(axis=0) - corner + 1)
    table[tuple((offsets - corner).T)] = [weight for _, weight in stencil.taps]
    return table, (int(corner[0]), int(corner[1]))


def accumulator(node: Node, *, fp64: bool) -> tuple[DType, int]:
    """The type to add up in, and the divisor that lets whole numbers stand for the weights.

    SciPy adds in float64 and cuts off the fraction, so with integers a last bit can decide the result.
    """
    if node.dtype.kind == "f" or node.data.copies:
        return node.dtype, 1
    weights = [weight for _, weight in node.data.taps]
    divisor = max(weight.as_integer_ratio()[1] for weight in weights)
    largest = sum(map(abs, weights)) * min(divisor, _FINEST_FRACTION) * 256**node.dtype.itemsize
    if divisor <= _FINEST_FRACTION and largest < 2**53:
        return np.dtype("i4") if largest < 2**31 else INT64, divisor
    return FLOAT64 if fp64 else FLOAT32, 1


def _terms(write: Expressions, terms: Iterable[tuple[float, Code]], dtype: DType) -> list[str]:
    """`a`, `+ 2.0f * b`, `- c`"""
    parts = []
    for weight, code in terms:
        if weight:
            size = write.literal(abs(weight) if dtype.kind == "f" else int(abs(weight)), dtype).text
            factor = "" if abs(weight) == 1 else f"{size} * "
            parts.append(f"{'-' if weight < 0 else '+'} {factor}{code.within(Binding.UNARY)}")
    return parts


def _joined(parts: list[str], separator: str) -> str:
    text = separator.join(parts) or "+ 0"
    return text[2:] if text[0] == "+" else f"-{text[2:]}"


def statements(write: Expressions, node: Node, name: str, read: Reader, *, fp64: bool) -> list[str]:
    """Lines that define the variable `name`."""
    stencil: Stencil = node.data
    dtype, divisor = accumulator(node, fp64=fp64)
    kind, declared = write.dialect.type(dtype), f"const {write.dialect.type(node.dtype)} {name} ="

    def value(dy: int | str, dx: int | str) -> Code:
        code = read(dy, dx)
        return code if dtype == "i4" else write.convert(code, node.dtype, dtype)

    def finished(total: Code) -> str:
        if divisor > 1:
            total = Code(f"{total.within(Binding.PRODUCT)} / {divisor}", Binding.PRODUCT)
        return f"{declared} {write.convert(total, dtype, node.dtype).text};"

    table, (top, left) = _table(stencil)
    table *= divisor
    if len(stencil.taps) > MOST_TERMS:
        numbers = [[write.literal(w, dtype).text for w in row] for row in table.astype(dtype).tolist()]
        rows, columns = table.shape
        weight = f"{name}_weights[{shifted('dy', -top)}][{shifted('dx', -left)}]"
        skip_zeros = "" if table.all() else f"if ({weight} != 0) "
        return [
            f"const {kind} {name}_weights[{rows}][{columns}] = {{",
            *(f"    {{{', '.join(row)}}}," for row in numbers),
            "};",
            f"{kind} {name}_sum = 0;",
            f"for (int dy = {top}; dy < {top + rows}; dy++)",
            f"    for (int dx = {left}; dx < {left + columns}; dx++)",
            f"        {skip_zeros}{name}_sum += {weight} * {value('dy', 'dx').text};",
            finished(Code(f"{name}_sum")),
        ]
    pair = factors(table, node.dtype)
    if pair is None:
        by_row = itertools.groupby(stencil.taps, key=lambda tap: tap[0][0])
        lines = [
            " ".join(_terms(write, ((w * divisor, value(*at)) for at, w in taps), dtype))
            for _, taps in by_row
        ]
    else:
        # Written so, the row sums are the same expressions for the pixel below, and are computed once.
        sums = [
            _joined(_terms(write, ((w, value(y, x)) for x, w in enumerate(pair[1], left)), dtype), " ")
            for y in range(top, top + len(table))
        ]
        lines = _terms(write, zip(pair[0], (Code(text, Binding.SUM) for text in sums), strict=True), dtype)
    return finished(Code(_joined(lines, "\n    "), Binding.SUM)).split("\n")


def shifted(text: str, amount: int | str) -> str:
    """`i`, `i + 1` or `i - 1`"""
    if isinstance(amount, str):
        return f"{text} + {amount}"
    return f"{text} {'+' if amount > 0 else '-'} {abs(amount)}" if amount else text
