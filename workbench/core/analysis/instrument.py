"""A kernel's source with the additions that let it be traced."""

import dataclasses
import re

from ..errors import LaunchError
from ..runtime.source import Source, code_only

_ATTRIBUTE = r"__attribute__\s*\(\((?:[^()]|\((?:[^()]|\([^()]*\))*\))*\)\)"
_BODY = re.compile(rf"[\s\\]*(?:{_ATTRIBUTE}[\s\\]*)*\{{")
_BEGIN = " WB_TRACE_BEGIN\n#define return WB_TRACE_RETURN\n"
_END = "\n#undef return\nWB_TRACE_END "


def _closing(code: str, start: int, brackets: str) -> int | None:
    depth = 1
    for match in re.compile(f"[{brackets}]").finditer(code, start):
        depth += 1 if match[0] == brackets[0] else -1
        if not depth:
            return match.start()
    return None


def _instrumented(text: str, name: str) -> tuple[str, bool]:
    """Every declaration is changed, since only the compiler knows which branch of an `#if` counts."""
    code, pieces, position, defined = code_only(text), [], 0, False
    for head in re.finditer(rf"\bvoid\b[\s\\]*(?:{_ATTRIBUTE}[\s\\]*)*{re.escape(name)}\s*\(", code):
        if head.start() < position or (close := _closing(code, head.end(), "()")) is None:
            continue
        if code[head.end() : close].strip() in ("", "void"):
            pieces.append(text[position : head.end()])
        else:
            pieces += [text[position:close], ", "]
        pieces.append("WB_TRACE_PARAMETERS")
        position = close
        if (body := _BODY.match(code, close + 1)) and (end := _closing(code, body.end(), "{}")):
            pieces += [text[close : body.end()], _BEGIN, text[body.end() : end], _END]
            position, defined = end, True
    return "".join([*pieces, text[position:]]), defined


def instrumented(source: Source, name: str) -> Source:
    files = {file: _instrumented(source.file(file), name) for file in (None, *source.headers)}
    if not any(defined for _, defined in files.values()):
        raise LaunchError(
            f"{name} cannot be traced, because the preprocessor makes its name, its parameter list or its braces.\n"
            f"Write them out once, as in `__kernel void {name}(...) {{ ... }}`."
        )
    headers = {file: files[file][0] for file in source.headers}
    return dataclasses.replace(source, text=files[None][0], headers=headers)
