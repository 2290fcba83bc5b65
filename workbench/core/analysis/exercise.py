"""A task made from a NumPy reference: which launches a kernel must get right."""

import inspect
import math
import reprlib
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from ..errors import ArgumentError
from ..kernels.geometry import Sizes, as_range
from ..kernels.kernel import Kernel
from ..kernels.launch import Launch
from ..kernels.special import local
from ..runtime.messages import Range
from ..runtime.segments import Array

if TYPE_CHECKING:
    from .grading import Grade

# What an output holds before the launch. It fits every integer type and is exact in every float type.
FILLER = 123
_LOCAL_SIZES = {1: (64,), 2: (8, 8), 3: (4, 4, 4)}
# The limit on each random size, by their number: enough for many work-groups, and still quick.
_LARGEST = {1: 5000, 2: 90, 3: 50}
_RANDOM_SIZES = 3


@dataclass(frozen=True)
class Trial:
    """One launch to get right, for a `size` such as `n=131`. `fresh` names the outputs that start as `FILLER`."""

    size: str
    launch: Launch
    expected: Mapping[str, Array]
    fresh: frozenset[str]


@dataclass(frozen=True, repr=False)
class Exercise:
    """`inputs(rng, *size)` returns arguments by parameter name. `reference` takes those that it names, and
    returns the right output, or several by name.

    The global size is `global_size(*size)`, or else the size itself, rounded up to whole work-groups.
    """

    reference: Callable[..., Any]
    inputs: Callable[..., Mapping[str, Any]]
    _: KW_ONLY
    name: str = ""
    hint: str = ""
    sizes: Sequence[Sizes] = ()
    global_size: Callable[..., Sizes] | None = None
    local_size: Sizes | None = None
    lang: Literal["opencl", "sycl"] | None = None
    needs_local_memory: bool = False
    rtol: float | None = None
    atol: float | None = None

    def __post_init__(self) -> None:
        if not (callable(self.reference) and callable(self.inputs)):
            raise ArgumentError(
                "An Exercise takes two functions, the reference and the inputs, as in\n"
                'wb.Exercise(lambda x: 2 * x, lambda rng, n: {"x": rng.random(n, "f4"), "n": n})'
            )
        if self._dimensions not in _LARGEST:
            raise ArgumentError(
                f"inputs{inspect.signature(self.inputs)} must take a random generator and one to three sizes, "
                "as in inputs(rng, n)."
            )
        if not isinstance(self.sizes, Iterable):
            raise ArgumentError(f"sizes is a list, as in sizes=[{self.sizes!r:.40}].")
        for size in self.sizes:
            if len(lengths := as_range(size, "sizes")) != self._dimensions or 0 in lengths:
                raise ArgumentError(
                    f"sizes holds {size!r}, but needs a positive number for each size of "
                    f"inputs{inspect.signature(self.inputs)}."
                )
        if len(self._local()) != len(self._global((1,) * self._dimensions)) or 0 in self._local():
            raise ArgumentError(
                f"local_size is {self.local_size!r}. Give a positive size for each global dimension."
            )
        if self.lang not in (None, "opencl", "sycl"):
            raise ArgumentError(
                f"lang is {self.lang!r}. Give 'opencl' or 'sycl', or leave it out to accept both."
            )

    def __repr__(self) -> str:
        return f"<Exercise {self.name or getattr(self.reference, '__name__', '')}>"

    def grade(self, kernel: Kernel, *, seed: int | None = None, timeout: float = 10.0) -> "Grade":
        """Raise `Mismatch` unless the kernel is right. `seed` repeats a grading; `timeout` is for each launch."""
        from .grading import grade

        return grade(self, kernel, seed, timeout)

    @property
    def _dimensions(self) -> int:
        return sum(p.default is p.empty for p in inspect.signature(self.inputs).parameters.values()) - 1

    def _global(self, size: Range) -> Range:
        return as_range(self.global_size(*size), "global_size") if self.global_size else size

    def _local(self) -> Range:
        if self.local_size is None:
            return _LOCAL_SIZES[len(self._global((1,) * self._dimensions))]
        return as_range(self.local_size, "local_size")

    def trial_sizes(self, rng: np.random.Generator) -> list[Range]:
        """The first is small, and ends in a partly filled work-group. It is the one to simulate."""
        if self.sizes:
            return [as_range(size, "sizes") for size in self.sizes]
        group, count = max(self._local()), self._dimensions
        edges = [2 * group + 3, group + 5, group + 1, max(group - 1, 1), 1, 4 * group]
        sizes = [tuple(edges[(first + k) % len(edges)] for k in range(count)) for first in range(len(edges))]
        sizes += [(1,) * count, (group,) * count]
        sizes += map(tuple, rng.integers(2, _LARGEST[count], (_RANDOM_SIZES, count)).tolist())
        return list(dict.fromkeys(sizes))

    def _expected(self, given: Mapping[str, Any], kernel: Kernel) -> dict[str, Array]:
        wanted = inspect.signature(self.reference).parameters.values()
        names = [p.name for p in wanted if p.name in given or p.default is p.empty]
        names = list(given) if any(p.kind is p.VAR_KEYWORD for p in wanted) else names
        if unknown := [name for name in names if name not in given]:
            raise ArgumentError(f"The reference takes {unknown[0]}, but the inputs are {', '.join(given)}.")
        if any(p.kind is p.POSITIONAL_ONLY for p in wanted):
            raise ArgumentError("The reference gets its inputs by name. Wrap it, as in lambda x: np.abs(x).")
        # Copies, for a reference that works in place.
        result = self.reference(
            **{n: v.copy() if isinstance(v := given[n], np.ndarray) else v for n in names}
        )
        if result is None or (isinstance(result, Mapping) and not result):
            raise ArgumentError(
                "The reference returned nothing. Return the right output, or several by name."
            )
        if isinstance(result, tuple) and any(map(np.ndim, result)):
            raise ArgumentError(
                'The reference returned a tuple. Return several outputs by name, as in {"y": y}.'
            )
        if isinstance(result, Mapping):
            return {name: np.atleast_1d(value) for name, value in result.items()}
        writable = [p.name for p in kernel.parameters if p.kind == "pointer" and not p.const]
        outputs = [name for name in writable if name not in given] or writable
        if len(outputs) != 1:
            raise ArgumentError(
                f"{kernel.name} must have one output, but it can write {', '.join(outputs) or 'no array'}.\n"
                f"Its other parameters may be {', '.join(given)}; declare the inputs const."
            )
        return {outputs[0]: np.atleast_1d(result)}

    def trial(self, kernel: Kernel, size: Range, rng: np.random.Generator) -> Trial:
        given = self.inputs(rng, *size)
        if not isinstance(given, Mapping):
            raise ArgumentError(f"inputs returned {reprlib.repr(given)}. Return a dict of arguments by name.")
        expected, group = self._expected(given, kernel), self._local()
        parameters = {parameter.name: parameter for parameter in kernel.parameters}
        offered = f"This exercise passes, by name: {', '.join({**given, **expected})}."
        for name in expected:
            if name not in parameters or parameters[name].const:
                raise ArgumentError(f"{kernel.name} has no parameter {name} that it can write to.\n{offered}")
        fresh = frozenset(expected) - set(given)
        arguments: list[Any] = []
        for name, parameter in parameters.items():
            if name in fresh:
                # NumPy changes a result's type freely, so the kernel's declaration decides it.
                dtype = expected[name].dtype if parameter.dtype is None else parameter.dtype.base
                arguments.append(np.full(expected[name].shape, FILLER, dtype))
                if expected[name].dtype.kind == "b" or expected[name].dtype.kind == dtype.kind == "f":
                    expected[name] = expected[name].astype(dtype)
            elif name in given:
                arguments.append(value := given[name])
                if isinstance(value, np.ndarray) and not parameter.const:
                    expected.setdefault(name, value)  # An input must stay as it is.
            elif parameter.kind == "local":
                arguments.append(local(math.prod(group)))
            else:
                raise ArgumentError(f"{kernel.name} has a parameter {name}, which gets no value.\n{offered}")
        rounded = tuple(-(-n // step) * step for n, step in zip(self._global(size), group, strict=True))
        names = list(inspect.signature(self.inputs).parameters)[1:]
        label = ", ".join(f"{name}={n}" for name, n in zip(names, size, strict=False))
        return Trial(label, kernel.bind(*arguments, global_size=rounded, local_size=group), expected, fresh)
