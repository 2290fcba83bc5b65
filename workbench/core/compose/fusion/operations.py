"""The point operations that can be traced, and the helper functions that some of them call."""

import re
from pathlib import Path


def _read(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


# (NumPy's name, kind of operand) -> C expression
TEMPLATES = {
    (name, kind): template
    for name, kinds, template in re.findall(r"^(\w+) +(\w+) +(.+)$", _read("operations.txt"), re.MULTILINE)
    for kind in kinds
}
# name -> definition
HELPERS = {
    match[1]: block.strip()
    for block in _read("helpers.h").split("\n\n")
    if (match := re.search(r"^(?:#define|\w+) (\w+)\(", block, re.MULTILINE))
}
COMPARISONS = frozenset(("less", "less_equal", "greater", "greater_equal", "equal", "not_equal"))
# Operations on floats whose result can jump when an operand changes in its last bit.
JUMPS = COMPARISONS | {"floor", "ceil", "trunc", "rint", "floor_divide", "remainder", "fmod", "sign"}
