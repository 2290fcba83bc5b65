"""A kernel: its parameters, and how to call it."""

from ...core.kernels.kernel import Kernel
from ...core.runtime import queues
from ..cell import variable_name
from .parts import Card, code, facts
from .program import where


def card(kernel: Kernel) -> Card:
    program = kernel.program
    signature = program.signature(kernel.name)
    sizes = ["global_size=..."] * (program.form == "kernels")
    call = ", ".join([*map(variable_name, signature.names), *sizes])
    return Card(
        kernel.name,
        "",
        f"{'OpenCL' if program.lang == 'opencl' else 'SYCL'} kernel {where(program, queues.resolve(program.queue))}",
        code(repr(signature)),
        facts(
            {
                "call": f"{kernel.name}({call})",
                "macros": ", ".join(f"{name}={value}" for name, value in program.defines.items()),
                "options": program.options,
            }
        ),
    )
