"""Scalar arguments while a function is traced."""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

_LONGEST_TEXT = 60
_INFIX = {
    "add": "+", "sub": "-", "mul": "*", "truediv": "/", "floordiv": "//", "mod": "%", "pow": "**",
    "and": "&", "or": "|", "xor": "^", "lshift": "<<", "rshift": ">>",
    "lt": "<", "le": "<=", "gt": ">", "ge": ">=", "eq": "==", "ne": "!=",
}  # fmt: skip


def is_number(value: object) -> bool:
    return isinstance(value, int | float | np.number | np.bool_) or (
        isinstance(value, np.ndarray) and not value.ndim
    )


def plain(value: Any) -> Any:
    """`value`, with the numbers in place of any `Scalar`s."""
    if type(value) in (list, tuple):
        return type(value)(map(plain, value))
    return value.value if isinstance(value, Scalar) else value


class Scalar:
    """A number that reaches the kernel as an argument. `text` says how it follows from the function's own.

    Python and NumPy do the arithmetic among scalars, so its types and errors are theirs. Where the plain
    number is asked for, as by `range` or `if`, what follows from it becomes part of the kernel.
    """

    def __init__(self, value: Any, text: str) -> None:
        self.value = value
        self.text = text if len(text) <= _LONGEST_TEXT else f"{text[:_LONGEST_TEXT]}..."

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        if any(hasattr(value, "planes") for value in inputs):
            return NotImplemented
        return _derived(getattr(ufunc, method)(*plain(inputs), **options), ufunc.__name__, inputs)

    def __array_function__(self, function: Any, types: Any, args: Any, options: dict[str, Any]) -> Any:
        if any(hasattr(kind, "planes") for kind in types):
            return NotImplemented
        result = function(*plain(args), **{name: plain(value) for name, value in options.items()})
        return _derived(result, function.__name__, args)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.value, dtype)

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_"):
            raise AttributeError(name)
        return getattr(self.value, name)


def _text(value: Any) -> str:
    if not isinstance(value, Scalar):
        return str(value) if is_number(value) else "..."
    return f"({value.text})" if " " in value.text else value.text


def _derived(result: Any, name: str, inputs: tuple[Any, ...]) -> Any:
    return Scalar(result, f"{name}({', '.join(map(_text, inputs))})") if is_number(result) else result


def _infix(name: str, reflected: bool) -> Callable[[Scalar, Any], Any]:
    def method(self: Scalar, other: Any) -> Any:
        if hasattr(other, "planes"):
            return NotImplemented
        pair = (other, self) if reflected else (self, other)
        result = getattr(operator, f"__{name}__")(*plain(pair))
        return Scalar(result, f" {_INFIX[name]} ".join(map(_text, pair))) if is_number(result) else result

    return method


def _unary(function: Callable[[Any], Any]) -> Callable[[Scalar], Any]:
    return lambda self: _derived(function(self.value), function.__name__, (self,))


def _as_number(function: Callable[..., Any]) -> Callable[..., Any]:
    return lambda self, *more: function(self.value, *more)


for _name in _INFIX:
    setattr(Scalar, f"__{_name}__", _infix(_name, False))
    if hasattr(int, f"__r{_name}__"):
        setattr(Scalar, f"__r{_name}__", _infix(_name, True))
for _function in (operator.neg, operator.pos, operator.abs, operator.invert):
    setattr(Scalar, f"__{_function.__name__}__", _unary(_function))
for _conversion in (bool, int, float, operator.index, round, hash, repr, format):
    setattr(Scalar, f"__{_conversion.__name__}__", _as_number(_conversion))
