"""What a magic's line means in a notebook: its program, and its launch."""

import keyword
import re
import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

import workbench

from ..core.errors import ArgumentError, WorkbenchError
from ..core.kernels.kernel import Kernel
from ..core.kernels.launch import Launch
from ..core.kernels.options import split_define
from ..core.kernels.program import Program
from ..core.runtime.device_array import DeviceArray
from ..core.runtime.messages import Parameter
from . import flags
from .flags import Line, UsageError

_VARIABLE = re.compile(r"\$(?:(\$)|([^\W\d]\w*)|\{(\w+)\})")
_NEEDS_A_RUN = ("--local", "--offset", "--args", "--expect", "--plot", "--check")
HOW_TO_DECLARE = {
    "opencl": "An OpenCL kernel starts with `__kernel void`.",
    "sycl": "A SYCL kernel returns void and takes a sycl::nd_item<N> first. Instantiate a template explicitly.",
}
_EXAMPLES = {"local": "wb.local(COUNT)", "sampler": "wb.sampler()"}


def variable_name(name: str) -> str:
    """`in_` for `in`."""
    return f"{name}_" if keyword.iskeyword(name) else name


class Cell:
    def __init__(self, line: Line, namespace: Mapping[str, Any]) -> None:
        self.line, self._namespace = line, namespace

    def _variable(self, match: re.Match[str]) -> Any:
        name = match[2] or match[3]
        if name is not None and name not in self._namespace:
            raise UsageError(f"${name}: the notebook has no variable {name}. Write $$ for a dollar sign.")
        return "$" if name is None else self._namespace[name]

    def _expanded(self, word: str) -> Any:
        """A word that is one `$variable` is that variable itself, so that it can be a `Device`."""
        if match := _VARIABLE.fullmatch(word):
            return self._variable(match)
        return _VARIABLE.sub(lambda match: str(self._variable(match)), word)

    def word(self, flag: str) -> str | None:
        value = self.line.one(flag)
        return None if value is None else str(self._expanded(value))

    def file(self) -> Path:
        if len(self.line.files) != 1:
            raise UsageError("%clkernel takes one file, as in %clkernel 'my kernels.cl' --global x.size")
        return Path(str(self._expanded(self.line.files[0])))

    def program(self, source: str | Path) -> Program:
        """The program that the flags describe. Nothing is built, evaluated or bound."""
        defines = dict(map(split_define, self.line.every("-D")))
        device = self.line.one("--device")
        return Program(
            source,
            lang=self.word("--lang"),
            defines={str(self._expanded(name)): self._expanded(value) for name, value in defines.items()},
            include_dirs=[str(self._expanded(folder)) for folder in self.line.every("-I")],
            options=" ".join(str(self._expanded(options)) for options in self.line.every("-o")),
            device=None if device is None else self._expanded(device),
        )

    def _evaluate(self, flag: str, expression: str) -> Any:
        try:
            return eval(expression, {"np": np, "wb": workbench, **self._namespace})
        except WorkbenchError:
            raise
        except Exception as error:  # noqa: BLE001 - the user's own expression can raise anything
            cause = error.msg if isinstance(error, SyntaxError) else error
            hint = " An expression is Python, and needs no $." if "$" in expression else ""
            raise UsageError(
                f"Cannot evaluate {flag} {expression}: {type(error).__name__}: {cause}.{hint}"
            ) from None

    def value(self, flag: str) -> Any:
        expression = self.line.one(flag)
        return None if expression is None else self._evaluate(flag, flags.unquoted(expression))

    def _assignments(self, flag: str) -> dict[str, Any]:
        items = [item for text in self.line.every(flag) for item in flags.assignments(flag, text).items()]
        return {name: self._evaluate(flag, expression) for name, expression in items}

    def chosen(self, program: Program) -> Kernel | None:
        """The kernel that the flags are about, if they are about one."""
        if (name := self.word("--kernel")) is not None:
            return program[name]
        if not self.runs(program) and "--as" not in self.line:
            return None
        kernels = program.kernels
        if not kernels:
            raise UsageError(f"The source has no kernel. {HOW_TO_DECLARE[program.lang]}")
        if len(kernels) > 1:
            raise UsageError(f"The source has several kernels. Choose with --kernel: {', '.join(kernels)}.")
        return next(iter(kernels.values()))

    def argv(self) -> list[str]:
        try:
            words = shlex.split(flags.unquoted(self.line.one("--argv") or ""))
        except ValueError as error:
            raise UsageError(f"Cannot read --argv: {str(error).lower()}.") from None
        return [str(self._expanded(word)) for word in words]

    def runs(self, program: Program) -> bool:
        """Whether the cell launches a kernel. A SYCL function of a queue has no range to ask for that."""
        asking = ("--global", *_NEEDS_A_RUN) if program.form == "host functions" else ("--global",)
        return any(flag in self.line for flag in asking)

    def check_flags(self, program: Program) -> None:
        given = [flag for flag in (*_NEEDS_A_RUN, "--global", "--kernel") if flag in self.line]
        if given and program.form == "main":
            raise UsageError(
                f"{given[0]} is for kernels, but the cell has a main(). Pass it values with --argv."
            )
        if "--argv" in self.line and program.form != "main":
            raise UsageError("--argv is for a SYCL main(), and the cell has none. For a kernel, use --args.")
        if set(given) - {"--kernel"} and not self.runs(program):
            raise UsageError(f"{given[0]} needs a run. Add the global size, as in --global x.size")
        if (name := self.word("--as")) is not None and (not name.isidentifier() or keyword.iskeyword(name)):
            raise UsageError(f"--as takes the name of a Python variable, but got {name!r}.")

    def launch(self, kernel: Kernel) -> Launch:
        signature = kernel.program.signature(kernel.name)
        given = {signature.parameter_name(name): value for name, value in self._assignments("--args").items()}
        for parameter in kernel.parameters:
            if parameter.name not in given and (name := variable_name(parameter.name)) in self._namespace:
                given[parameter.name] = self._namespace[name]
        if missing := [parameter for parameter in kernel.parameters if parameter.name not in given]:
            raise ArgumentError(
                f"{kernel.name}: the notebook has no variable {', '.join(variable_name(p.name) for p in missing)}.\n"
                f"Define {'it' if len(missing) == 1 else 'them'} in a cell, or add "
                f"--args {', '.join(map(_example, missing))}"
            )
        return kernel.bind(
            *(given[name] for name in signature.names),
            global_size=self.value("--global"),
            local_size=self.value("--local"),
            global_offset=self.value("--offset"),
        )

    def expectations(self, launch: Launch) -> dict[str, Any]:
        """What `--expect` asks for. `C[1:-1]=...` becomes a masked array of C's shape, which all its slices share."""
        expected: dict[str, Any] = {}
        sliced = set()
        for target, value in self._assignments("--expect").items():
            name, bracket, index = target.partition("[")
            if name in expected and not (bracket and name in sliced):
                raise UsageError(
                    f"--expect gives both the whole of {name} and a slice. Give one, or only slices."
                )
            if bracket:
                sliced.add(name)
                array = launch.arguments[launch.signature.parameter_name(name)]
                part = value.get() if isinstance(value, DeviceArray) else np.asarray(value)
                value = expected.get(name, np.ma.masked_all(getattr(array, "shape", ()), part.dtype))
                try:
                    value = value.astype(np.result_type(value.dtype, part.dtype), copy=False)
                    value[self._evaluate("--expect", f"np.s_[{index}")] = part
                except (IndexError, TypeError, ValueError) as error:
                    raise UsageError(f"Cannot apply --expect {target}: {error}.") from None
            expected[name] = value
        return expected


def _example(parameter: Parameter) -> str:
    return f"{parameter.name}={_EXAMPLES.get(parameter.kind, '...')}"
