"""Macros and compiler options."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np

from ..errors import BuildError
from ..runtime.c_types import c_name

_MACRO_NAME = re.compile(r"[A-Za-z_]\w*(\([\w, ]*\))?", re.A)


def _macro_text(value: object) -> str:
    if value is None or isinstance(value, bool | np.bool_):
        return str(int(value is None or bool(value)))
    if isinstance(value, float | np.floating) and not np.isfinite(value):
        return str(value).replace("inf", "INFINITY").replace("nan", "NAN")
    if isinstance(value, np.float32):
        return f"{value!s}f"
    if isinstance(value, np.dtype) or (isinstance(value, type) and issubclass(value, np.number)):
        return c_name(np.dtype(value)) or str(value)
    return str(value)


def macros(values: Mapping[str, object]) -> dict[str, str]:
    """Each macro's replacement text. None is 1, as a bare `-D NAME` is; a NumPy type is its C name."""
    if not isinstance(values, Mapping):
        raise BuildError(f"defines must map names to values, as in {{'TILE': 8}}, but is {values!r:.60}.")
    texts = {}
    for name, value in values.items():
        if not isinstance(name, str) or not _MACRO_NAME.fullmatch(name):
            raise BuildError(f"{name!r} cannot name a macro. Use letters, digits and underscores.")
        texts[name] = text = _macro_text(value)
        if re.search(r"[\n\r\0]|\\\s*$", text):
            raise BuildError(f"The macro {name} must fit on one line, but is {text!r:.60}.")
    return texts


def split_define(text: str) -> tuple[str, str]:
    """The name and value in `NAME=VALUE` or `NAME`."""
    name, equals, value = text.partition("=")
    return name, value if equals else "1"


@dataclass(frozen=True)
class Options:
    """An options string, with its `-D` and `-I` taken out to be handled like any others."""

    defines: dict[str, str]
    include_dirs: tuple[str, ...]
    rest: str

    @staticmethod
    def parse(text: str) -> "Options":
        if not isinstance(text, str):
            raise BuildError(
                f"options must be one string, as in '-cl-fast-relaxed-math', but is {text!r:.60}."
            )
        try:
            words = iter(shlex.split(text))
        except ValueError as error:
            raise BuildError(f"Cannot read the options {text!r}: {str(error).lower()}.") from None
        found: dict[str, list[str]] = {"-D": [], "-I": []}
        rest = []
        for word in words:
            if word[:2] not in found:
                rest.append(word)
            elif value := word[2:] or next(words, ""):
                found[word[:2]].append(value)
            else:
                raise BuildError(f"The option {word} needs a value after it.")
        return Options(macros(dict(map(split_define, found["-D"]))), tuple(found["-I"]), shlex.join(rest))
