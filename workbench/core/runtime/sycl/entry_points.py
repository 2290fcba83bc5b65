"""The text that the run-time compiler gets: a tier of headers, the user's source and its entry points."""

import re
from collections.abc import Mapping, Sequence
from itertools import takewhile

from ..messages import BuildRequest
from ..source import INCLUDE
from .declarations import tokens
from .functions import PROPERTY, Function
from .logs import GENERATED, SOURCE, file_names

# The tier stands in for these. The first also gives SYCL 1.2.1's namespace.
_OLD_HEADER, _HEADER = "CL/sycl.hpp", "sycl/sycl.hpp"
_DIMENSIONS = re.compile(r"nd_range_kernel <(.*)> \)")
# Macros that configure the headers, and so must come before them.
_CONFIGURATION = re.compile(r"^#define (?:_*SYCL_|__INTEL_|_GLIBCXX_|NDEBUG\b).*\n", re.MULTILINE)
_MATH = (
    "a?(?:sin|cos|tan)h?|atan2|exp(?:2|m1)?|log(?:2|10|1p)?|pow|sqrt|cbrt|hypot|erfc?|[lt]gamma|floor|ceil|trunc|round"
    "|rint|fabs|fmod|fma|fmin|fmax|copysign|ldexp|frexp|isnan|isinf|isfinite|signbit"
)
_CONSTANTS = "M_PI(?:_[24])?|M_E|M_SQRT2|M_LN2|INFINITY|NAN|HUGE_VALF?"
_ONLY_IN_CMATH = re.compile(rf"\bstd :: (?:{_MATH})f? \(|(?<!float )\b(?:{_MATH})f \(|\b(?:{_CONSTANTS})\b")


def configuration(preprocessed: str) -> str:
    """The source's own definitions of macros that SYCL's headers read."""
    return "".join(_CONFIGURATION.findall(preprocessed))


def prelude(request: BuildRequest, preprocessed: str, tier: int) -> str:
    """What is precompiled. SYCL's header leaves out <cmath>, so that follows where the source needs it."""
    asked = any("<cmath>" in request.source.file(header) for header in file_names(request).values())
    code = " ".join(word for word in tokens(preprocessed) if word[0] not in '#"')
    needed = _ONLY_IN_CMATH.search(code) and not re.search(rf"\b(?:{_CONSTANTS}) =(?!=)", code)
    cmath = "#include <cmath>\n" if asked or needed else ""
    return f"{configuration(preprocessed)}#include <workbench/tier{tier}.hpp>\n{cmath}"


def user_file(request: BuildRequest, header: str | None) -> str:
    """A header's text, or the source's, with every line in its place."""
    flat = {name: file for file, name in file_names(request).items()}
    replacements = {
        _HEADER: "",
        "sycl/ext/oneapi/group_local_memory.hpp": "",
        _OLD_HEADER: "namespace cl { namespace sycl = ::sycl; }",
    }
    text = request.source.relinked(header, flat.__getitem__)
    return (
        INCLUDE.sub(lambda match: replacements.get(match["quoted"] or match["angled"], match[0]), text) + "\n"
    )


def undefine_all(request: BuildRequest) -> str:
    """Takes back the user's macros, since a `T` or a `value` would break the code that follows."""
    defined = re.findall(r"^[ \t]*#[ \t]*define[ \t]+(\w+)", request.source.all_code(), re.MULTILINE)
    names = dict.fromkeys([*defined, *(name.partition("(")[0] for name, _ in request.defines)])
    return "".join(f"#undef {name}\n" for name in names)


def kernel_name(function: Function, local: int) -> str:
    """The driver's name for an entry point. `local` has a bit for each plain pointer that gets local memory."""
    return f"__sycl_kernel_{function.name}_entry{local}"


def _entry_point(index: int, function: Function, local: int) -> str:
    entry, attributes = f"workbench_entry_{index}_{local}", " ".join(function.attributes)
    arguments = f"{index}, {function.spelling}, {local}ull"
    if function.leading:
        maker = f"with_item<{arguments}>"
        attributes += (
            f" {PROPERTY}((::workbench::oneapi::experimental::nd_range_kernel<{entry}::dimensions>))"
        )
    else:
        declared = (match[1] for match in map(_DIMENSIONS.search, function.attributes) if match)
        maker = f"without_item<{arguments}, ({next(declared, 0)})>"
    names = [f"workbench_{number}" for number in range(len(function.parameters) - function.leading)]
    parameters = ", ".join(f"{entry}::passed<{number}> {name}" for number, name in enumerate(names))
    # Attributes may name constants of the function's namespace. Without SYCL_EXTERNAL, the compiler
    # keeps quiet about what device code may not do, such as `new` or reading a global variable.
    scope = list(takewhile(bool, function.scope))
    return (
        f"{''.join(f'namespace {name} {{ ' for name in scope)}"
        f"using {entry} = decltype(::workbench::{maker}({function.spelling}));\n"
        f'extern "C" SYCL_EXTERNAL {attributes} void {function.name}_entry{local}({parameters})'
        f" {{ {entry}::call({', '.join(names)}); }}"
        f"{' }' * len(scope)}\n"
    )


def translation_unit(
    request: BuildRequest, start: str, functions: Sequence[Function], local: Mapping[str, int]
) -> tuple[str, dict[str, str]]:
    """The main text and the files that it includes. The log ignores `#line`, so each part is a file.

    The kernels in `local` get a second entry point, with local memory for those plain pointers.
    """
    files = {file: user_file(request, name) for file, name in file_names(request).items()}
    files[GENERATED] = "".join(
        _entry_point(index, function, bits)
        for index, function in enumerate(functions)
        for bits in sorted({0, local.get(function.name, 0)})
    )
    macros = "".join(f"#define {name} {value}\n" for name, value in request.defines)
    # The first declaration ends what is precompiled. Macros come after it: `-D N=8` would break the headers.
    # With its property switched off, a kernel in oneAPI's form is compiled once, in its entry point.
    text = (
        f'{start}namespace workbench {{}}\n#pragma push_macro("{PROPERTY}")\n'
        f'#undef {PROPERTY}\n#define {PROPERTY}(...)\n{macros}#include "{SOURCE}"\n'
        f'{undefine_all(request)}#pragma pop_macro("{PROPERTY}")\n#include "{GENERATED}"\n'
    )
    return text, files
