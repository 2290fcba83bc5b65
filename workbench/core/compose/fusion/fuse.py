"""`fuse`: a function of arrays that runs as a generated kernel."""

import contextlib
import functools
import inspect
import textwrap
import traceback
from collections.abc import Callable, Hashable, Iterator
from typing import Any

import numpy as np

from ...errors import ArgumentError
from ...kernels.kernel import Kernel
from ...kernels.launch import Runnable, sequence
from ...kernels.program import Program
from ...runtime import copying, queues
from ...runtime.device_array import DeviceArray, device_zeros
from ...runtime.queues import Queue, Target
from ...runtime.shared import segment_of
from .. import results
from .calls import Call, trace
from .dialects import DIALECTS
from .generate import Generated, generate
from .graph import Untraceable
from .tracing import Traced

# Versions of one function that are kept, for different types, constants and devices.
MOST_VERSIONS = 64
_OWN_KEYWORDS = ("device", "out", "lang", "fused", "tiles", "timeout")


class Source(str):
    """Text that shows as it reads."""

    def __repr__(self) -> str:
        return str(self)


class Fused:
    """Made by `fuse`. Calling it, `bind` and `source` take the function's arguments, and these:

    `device` and `out` (an array, or one for each result); `lang`, "opencl" or "sycl"; `fused=False` for
    one kernel per operation; `tiles=False` for stencils that use no local memory. Where the function has
    a parameter of such a name, add an underscore to ours, as in `out_=`.
    """

    def __init__(self, function: Callable[..., Any], **defaults: Any) -> None:
        if not callable(function):
            raise ArgumentError(f"wb.fuse takes a function of arrays, but got {function!r:.60}.")
        self._function, self._defaults = function, defaults
        self._signature = inspect.signature(function)
        self._versions: dict[Hashable, tuple[Generated, Program]] = {}
        self.__name__ = getattr(getattr(function, "func", function), "__name__", "fused").strip("<>")
        functools.update_wrapper(self, function, ("__module__", "__doc__"), ())

    def __repr__(self) -> str:
        return f"<Fused {self.__name__}{self._signature}>"

    def __call__(self, /, *args: Any, **named: Any) -> Any:
        """Run it. The results are `DeviceArray`s if an argument is one, else NumPy arrays."""
        if any(isinstance(value, Traced) for value in (*args, *named.values())):
            return self._function(*args, **named)
        prepared = _Prepared(self, args, named)
        given = prepared.given_outputs()
        outputs = [
            out if out is not None and prepared.can_fill(out) else prepared.new(result, results.take, out)
            for out, result in zip(given, prepared.call.results.values(), strict=True)
        ]
        prepared.launch(outputs).run(prepared.options.get("timeout"))
        return prepared.call.packed(list(map(_delivered, outputs, given)))

    def bind(self, /, *args: Any, **named: Any) -> Runnable:
        """A `Launch`, or a sequence if it takes several kernels. The results land in `out`."""
        prepared = _Prepared(self, args, named)
        outputs = [
            prepared.new(result, np.zeros) if out is None else out
            for out, result in zip(prepared.given_outputs(), prepared.call.results.values(), strict=True)
        ]
        if any(map(prepared.races, outputs)):
            raise ArgumentError(
                f"{self.__name__}: out is also an input, which the kernel still reads while it writes.\n"
                "Bind it to another array, or call the function, which goes through a copy."
            )
        return prepared.launch(outputs)

    def source(self, /, *args: Any, **named: Any) -> str:
        """The code for these arguments. A comment gives the cell magic that runs each kernel."""
        prepared = _Prepared(self, args, named)
        generated, graph = prepared.generated, prepared.call.graph
        lines = []
        for entry in generated.entries:
            sizes = zip(("--global", "--local"), entry.ranges(graph, generated.dialect), strict=True)
            values = zip(entry.parameters[len(entry.arrays) :], entry.numbers(graph), strict=True)
            words = [
                *([f"--kernel {entry.name}"] if len(generated.entries) > 1 else []),
                *([f"-o {generated.options}"] if generated.options else []),
                *(f"{flag} {size if len(size) > 1 else size[0]}" for flag, size in sizes),
                "--args " + ", ".join(f"{name}={_shortest(value)}" for name, value in values),
            ]
            lines.append(f"// %%clkernel {' '.join(words)}\n")
        if len(lines) > 1:
            lines.append(
                f"// There are {len(lines)} kernels: run the cell with each of these lines first, in order.\n"
            )
        arrays: dict[str, Any] = graph.arrays | prepared.call.results
        layouts = {name: (array.shape, array.dtype) for name, array in arrays.items()}
        layouts |= {name: (graph.grids[grid], dtype) for name, (grid, dtype) in generated.scratch.items()}
        names = {
            name: parameter
            for e in generated.entries
            for name, parameter in zip(e.arrays, e.parameters, strict=False)
        }
        listed = "; ".join(f"{names[name]} {layouts[name][0]} {layouts[name][1]}" for name in names)
        lines.append(f"// Those sizes are for these arrays: {listed}\n")
        return Source("".join(lines) + "\n" + generated.source)


def _shortest(value: Any) -> str:
    """A number as Python source."""
    return str(value) if np.isfinite(value) else f"float('{value}')"


@contextlib.contextmanager
def _naming(name: str) -> Iterator[None]:
    """Say which function could not be traced, and where."""
    try:
        yield
    except Untraceable as error:
        own = (f"{__package__}.", "numpy.", "scipy.", "contextlib")
        frames = traceback.walk_tb(error.__traceback__)
        theirs = [at for at in frames if not at[0].f_globals.get("__name__", "").startswith(own)]
        where = ""
        for frame in traceback.StackSummary.extract(theirs[-1:]):
            where = textwrap.indent(f"\n{frame.lineno} | {frame.line}", "  ") if frame.line else ""
        raise ArgumentError(f"{name}: {error}{where}") from None


class _Prepared:
    """One call, traced and generated."""

    def __init__(self, fused: Fused, args: tuple[Any, ...], named: dict[str, Any]) -> None:
        self.name, parameters = fused.__name__, fused._signature.parameters
        self.options = options = dict(fused._defaults)
        for keyword in _OWN_KEYWORDS:
            if (spelt := keyword + "_" * (keyword in parameters)) in named:
                options[keyword] = named.pop(spelt)
        try:
            given = fused._signature.bind(*args, **named)
        except TypeError as error:
            raise ArgumentError(f"{self.name}: {error}.\nIt is {self.name}{fused._signature}.") from None
        given.apply_defaults()
        lang, style = (
            options.get("lang") or "opencl",
            {k: bool(options.get(k, True)) for k in ("fused", "tiles")},
        )
        if lang not in DIALECTS:
            raise ArgumentError(f"{self.name}: lang must be 'opencl' or 'sycl', but is {lang!r:.40}.")
        with _naming(self.name):
            self.call: Call = trace(fused._function, given)
            graph, stores = self.call.graph, self.call.stores
            self.resident = [a for a in graph.arrays.values() if isinstance(a, DeviceArray)]
            self.queue = self._queue()
            device, versions = self.queue.device, fused._versions
            key = (
                graph.key,
                *[(place, node.index) for place, node in stores],
                device.id,
                lang,
                *style.values(),
            )
            if (version := versions.pop(key, None)) is None:
                made = generate(self.name, graph, stores, device, DIALECTS[lang], **style)
                version = made, Program(made.source, lang=lang, options=made.options)
        # The frames hold the user's arrays and this graph, which only the cycle collector could part.
        graph.frames.clear()
        self.generated, self.program = versions[key] = version
        if len(versions) > MOST_VERSIONS:
            versions.pop(next(iter(versions)), None)

    def _queue(self) -> Queue:
        device: Target | None = self.options.get("device")
        homes = [*self.resident, *(out for out in self.given_outputs() if isinstance(out, DeviceArray))]
        if device is None and homes and homes[0].allocation.worker is not queues.resolve(None).worker:
            return Queue(homes[0].allocation.worker)
        return queues.resolve(device)

    def given_outputs(self) -> list[Any]:
        out, wanted = self.options.get("out"), list(self.call.results.values())
        if out is None:
            return [None] * len(wanted)
        if isinstance(out, dict) and isinstance(self.call.returned, dict):
            out = [out.get(key) for key in self.call.returned]
        outputs = list(out) if isinstance(out, tuple | list) else [out]
        if len(outputs) != len(wanted):
            raise ArgumentError(f"{self.name} has {len(wanted)} results, but out has {len(outputs)} arrays.")
        for array, result in zip(outputs, wanted, strict=True):
            if array is None:
                continue
            is_array = isinstance(array, np.ndarray | DeviceArray)
            if not is_array or (array.shape, array.dtype) != (result.shape, result.dtype):
                got = (
                    f"{array.shape} {array.dtype}" if is_array else "neither a NumPy array nor a DeviceArray"
                )
                raise ArgumentError(
                    f"{self.name}: out is {got}, but the result is {result.shape} {result.dtype}.\n"
                    "Pass an array like the result, or end the function with .astype()."
                )
            if isinstance(array, np.ndarray) and not array.flags.writeable:
                raise ArgumentError(f"{self.name}: out is read-only. Pass an array that can be written.")
        return outputs

    def new(self, result: Traced, on_host: Callable[..., Any], out: Any = None) -> Any:
        if isinstance(out, DeviceArray) or (self.resident and out is None):
            return device_zeros(result.shape, result.dtype, self.queue)
        return on_host(result.shape, result.dtype)

    def races(self, out: Any) -> bool:
        """Whether writing `out` could change what the kernels have yet to read."""
        entries = self.generated.entries
        pointwise = len(entries) == 1 and entries[0].flat
        return any(_overlap(out, a) and not (pointwise and a is out) for a in self.call.graph.arrays.values())

    def can_fill(self, out: Any) -> bool:
        """Whether it is right, and the fastest way, to give `out` itself to the kernels."""
        return (isinstance(out, DeviceArray) or segment_of(out) is not None) and not self.races(out)

    def launch(self, outputs: list[Any]) -> Runnable:
        graph, generated = self.call.graph, self.generated
        arrays = graph.arrays | dict(zip(self.call.results, outputs, strict=True))
        last_use = {name: entry for entry in generated.entries for name in entry.arrays}
        spare: dict[Hashable, list[DeviceArray]] = {kind: [] for kind in generated.scratch.values()}
        launches = []
        for entry in generated.entries:
            for name in entry.arrays:
                if name not in arrays:
                    grid, dtype = kind = generated.scratch[name]
                    arrays[name] = (spare[kind] or [device_zeros(graph.grids[grid], dtype, self.queue)]).pop()
            global_size, local_size = entry.ranges(graph, generated.dialect)
            values = [*(arrays[name] for name in entry.arrays), *entry.numbers(graph)]
            kernel = Kernel(self.program, entry.name)
            launches.append(
                kernel.bind(*values, global_size=global_size, local_size=local_size, device=self.queue)
            )
            for name in entry.arrays:
                if name in generated.scratch and last_use[name] is entry:
                    spare[generated.scratch[name]].append(arrays[name])
        if len(launches) == 1:
            return launches[0]
        several = sequence(*launches)
        several.name = f"{self.name} in {len(launches)} kernels"
        return several


def _overlap(a: Any, b: Any) -> bool:
    if isinstance(a, DeviceArray) and isinstance(b, DeviceArray):
        return a.overlaps(b)
    return isinstance(a, np.ndarray) and isinstance(b, np.ndarray) and np.may_share_memory(a, b)


def _delivered(filled: Any, out: Any) -> Any:
    if out is None:
        return filled if isinstance(filled, DeviceArray) else results.hand_over(filled)
    if isinstance(filled, np.ndarray) and filled is not out:
        copying.copy(out, filled)
        results.give_back(filled)
    elif filled is not out:
        out.set(filled)
    return out


def fuse(
    function: Callable[..., Any] | None = None,
    /,
    *,
    lang: str = "opencl",
    fused: bool = True,
    tiles: bool = True,
) -> Any:
    """Turn a function of arrays into one kernel. The keywords are defaults for the calls: see `Fused`."""
    if function is None:
        return functools.partial(fuse, lang=lang, fused=fused, tiles=tiles)
    return Fused(function, lang=lang, fused=fused, tiles=tiles)
