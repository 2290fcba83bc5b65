"""Operations and bytes from Oclgrind's instruction counts.

It counts an `fadd` as one whatever its type, and sees no bytes in a `vload4`. So each such instruction of
the program's LLVM text gets a call before it to an empty function, whose name says what it is worth.
"""

import collections
import re
from collections.abc import Iterator, Set

_TYPE = r"(?:<(?P<lanes>\d+) x )?(?P<scalar>half|float|double|i\d+)>?"
_ARITHMETIC = re.compile(rf"= f(?:add|sub|mul|div|rem) (?:\w+ )*?{_TYPE} ")
_CALL = re.compile(
    r"\bcall\b[^@]*@(?:llvm\.(?P<intrinsic>\w+)|_Z(?P<length>\d+)(?P<mangled>\w+))[\w.]*\((?P<rest>.*)"
)
_FIRST_TYPE = re.compile(_TYPE)
_GLOBAL_POINTER = re.compile(rf"{_TYPE} addrspace\(1\)\*")
_VECTOR_ACCESS = re.compile(r"v(?:load|store)a?(?:_half)?(\d*)(?:_rt.)?")
_LAST_LENGTH = re.compile(r", i64 (?:noundef )?(\d+|%[\w.]+)(?=,)")
# The optimizer turns `v.x + v.y` into a sum of whole vectors, one of them shuffled under this name.
_SHIFTED = re.compile(r"%shift\d*\b(?!\.)")
_COUNT = re.compile(r"^ *(\d+) - (.+)$", re.M)
_TRAFFIC = re.compile(r"(?:load|store) (\S+) \((\d+) bytes\)")
_MARK = re.compile(r"call wb\.(\w+)\.(\d+)\(\)")
_BITS = {"half": 16, "float": 32, "double": 64}

# Operations for each lane, and one to add to or take from the total.
_FORMULAS = {
    **dict.fromkeys(("fmuladd", "fma", "mad"), (2, 0)),
    "dot": (2, -1),
    "length": (2, 0),
    "distance": (3, 0),
    "normalize": (3, 0),
    "mix": (3, 0),
    "cross": (3, 0),
}
# These count as one, though they cost several.
_FUNCTION = re.compile(
    r"a?(?:sin|cos|tan)(?:h|pi)?|atan2(?:pi)?|sincos|exp(?:2|10|m1)?|log(?:2|10|1p)?|pow[nr]?|rootn|r?sqrt|cbrt"
    r"|hypot|erfc?|[lt]gamma(?:_r)?|divide|recip|fmod|remainder|remquo|fdim|fract|degrees|radians|smoothstep"
)


def _operations(kind: re.Match[str], each: int = 1, more: int = 0) -> tuple[str, int]:
    return "flops64" if kind["scalar"] == "double" else "flops32", each * int(kind["lanes"] or 1) + more


def _size(kind: re.Match[str]) -> int:
    return int(kind["lanes"] or 1) * (_BITS.get(kind["scalar"]) or int(kind["scalar"][1:])) // 8


def _traffic(name: str, arguments: str) -> Iterator[tuple[str, int]]:
    pointers = list(_GLOBAL_POINTER.finditer(arguments))
    if name.startswith(("read_image", "write_image")):
        yield "uncounted", 1
    elif not pointers:
        return
    elif access := _VECTOR_ACCESS.fullmatch(name):
        yield "bytes", int(access[1] or 1) * _size(pointers[0])
    elif name.startswith("atom"):
        yield "bytes", 2 * _size(pointers[0])
    elif name.startswith(("mem", "async_work_group")) and (length := _LAST_LENGTH.findall(arguments)):
        count = length[-2 if "strided" in name else -1]
        if not count.isdigit():
            yield "uncounted", 1
        elif name.startswith("mem"):
            yield "bytes", int(count) * min(len(pointers), 2)
        else:
            yield "group_bytes", int(count) * _size(pointers[0])


def worth(instruction: str, shifted: Set[str]) -> Iterator[tuple[str, int]]:
    """What an instruction adds to each tally, apart from plain loads and stores."""
    if arithmetic := _ARITHMETIC.search(instruction):
        tally, lanes = _operations(arithmetic)
        yield tally, lanes if shifted.isdisjoint(_SHIFTED.findall(instruction)) else 1
    elif call := _CALL.search(instruction):
        name = call["intrinsic"] or call["mangled"][: int(call["length"])]
        plain = re.sub("^(?:native|half|fast)_", "", name)
        kind = _FIRST_TYPE.match(call["rest"])
        if kind and kind["scalar"] in _BITS and (plain in _FORMULAS or _FUNCTION.fullmatch(plain)):
            yield _operations(kind, *_FORMULAS.get(plain, (1, 0)))
        yield from _traffic(name, call["rest"])


def marked(llvm: str) -> str:
    lines, marks = [], set()
    shifted = set(re.findall(rf"({_SHIFTED.pattern}) = shufflevector", llvm))
    for line in llvm.split("\n"):
        for tally, amount in worth(line, shifted) if line.startswith("  ") else ():
            marks.add(mark := f"@wb.{tally}.{amount}()")
            lines.append(f"  call spir_func void {mark}")
        lines.append(line)
    return "\n".join(
        [*lines, *(f"define spir_func void {mark} {{\n  ret void\n}}" for mark in sorted(marks))]
    )


def totals(counts: str, work_items: int) -> collections.Counter[str]:
    """`flops32`, `flops64`, `bytes` and `uncounted` accesses, from the counts of a marked program.

    `work_items` are those of a work-group, each of which calls an asynchronous copy that happens once.
    """
    found = collections.Counter[str]()
    for count, what in _COUNT.findall(counts):
        if mark := _MARK.fullmatch(what):
            found[mark[1]] += int(count) * int(mark[2])
        elif (traffic := _TRAFFIC.fullmatch(what)) and traffic[1] not in ("private", "local", "constant"):
            found["bytes"] += int(traffic[2])
    found["bytes"] += found.pop("group_bytes", 0) // work_items
    return found
