"""The lightest tier of headers under which a source means what it means under <sycl/sycl.hpp>.

The compiler walks every declaration that it has seen, precompiled or not, so headers decide the time
of a build. A tier will do if it holds every declaration of every name that the source may look up.
Which names those are is read from the installed headers, once.
"""

import functools
import json
import re
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

from ...errors import BuildError
from . import cache, entry_points, host_compiler, logs, wheel
from .declarations import Declaration, closing, declarations, outermost, tokens

FULL = 3
_LOCAL_MEMORY_TIER = 2
_MACROS = "#"
_END = "workbench_headers_end"
_NUMBER_CLASSES, _NUMBER_TIER = frozenset(("vec", "marray", "half")), 1
_INLINE_NAMESPACES = frozenset(("", "_V1", "_V2", "__cxx11"))
_TYPE_KEYS = frozenset(("struct", "class", "union", "enum"))
_NOT_NAMES = frozenset(
    (
        *(
            "alignas",
            "alignof",
            "decltype",
            "noexcept",
            "operator",
            "sizeof",
            "static_assert",
            "throw",
            "final",
        ),
        *("void", "bool", "char", "short", "int", "long", "unsigned", "float", "double", "auto", "const"),
        *(
            "template",
            "typename",
            "constexpr",
            "inline",
            "static",
            "extern",
            "signed",
            "using",
            "typedef",
            "volatile",
            "new",
            "delete",
            *_TYPE_KEYS,
        ),
    )
)
# Errors that more headers may cure, though no name in them is missing.
_HALF_DECLARED = re.compile(
    r"error: .*(incomplete|undefined (template|function)|invalid operands|no viable overloaded|not defined)"
    r"|^[^\n:]*/include/[^\n:]*:\d+:\d+: (fatal )?error",
    re.MULTILINE,
)
_MISSING_NAME = re.compile(
    r"error: (?:use of undeclared identifier|unknown type name|no (?:member|template|type) named) '(\w+)'"
)

# Name -> namespace -> the first tier that holds all its declarations there, and whether they are functions.
Index = dict[str, dict[str, tuple[int, bool]]]


def include_options(tier: int) -> list[str]:
    """Where the compiler finds `<workbench/tierN.hpp>`."""
    return [f"-I{wheel.HERE / folder}" for folder in (("include", "light") if tier < FULL else ("include",))]


def _preprocess(tier: int, *options: str) -> str:
    system = wheel.prefix() / "include"
    folders = [*include_options(tier), f"-I{system}/sycl/stl_wrappers", f"-I{system}"]
    # The headers' #error lines about this not being a SYCL compiler do not stop the preprocessor.
    arguments = ["-E", *options, *host_compiler.DEVICE_MACROS, *folders, "-xc++", "-"]
    result = host_compiler.run(arguments, f"#include <workbench/tier{tier}.hpp>\n{_END};")
    if _END not in result.stdout[-100:]:
        raise BuildError(f"{host_compiler.path()} cannot read SYCL's headers:\n{result.stderr[-2000:]}")
    return result.stdout


def _declared(declaration: Declaration) -> Iterator[tuple[str, bool]]:
    head = declaration.head
    while head[:2] == ["template", "<"]:
        head = head[closing(head, 1) + 1 :]
    # The built-in functions put their names in parentheses, as `T (dot)(T x, T y)`.
    wrapped = next((i for i in outermost(head) if head[i] == "(" and head[i + 2 : i + 4] == [")", "("]), None)
    if wrapped is not None:
        head = [*head[:wrapped], head[wrapped + 1], *head[wrapped + 3 :]]
    outer = list(outermost(head))
    calls = [i - 1 for i in outer if head[i] == "(" and i and head[i - 1].isidentifier()]
    functions = [i for i in calls if head[i] not in _NOT_NAMES and not head[i].startswith("__")]
    plain = [head[i] for i in outermost(head, angles=True)]
    if "enum" in plain:
        yield from ((word, False) for word in declaration.body or () if "class" not in plain)
    if (
        _TYPE_KEYS.intersection(plain[:1])
        or {"using", "typedef", "volatile", "new", "delete", "namespace"} & set(plain)
        or not functions
    ):
        stop = next((i for i, word in enumerate(plain) if word in ("=", ":")), len(plain))
        names = [word for word in plain[:stop] if word.isidentifier() and word not in _NOT_NAMES]
        # A using-declaration may bring in functions.
        yield from ((name, plain[0] == "using" and "=" not in plain) for name in names[-1:])
    elif "root_group" not in head:  # A root group is of no use until the full header defines it.
        yield from ((head[i], True) for i in functions if head[i - 1] != "::")


def _read_headers() -> Index:
    first_tier: dict[str, int] = {}
    for tier in reversed(range(FULL)):
        first_tier |= dict.fromkeys(re.findall(r'^# \d+ "(.*)"', _preprocess(tier), re.MULTILINE), tier)
    index: Index = defaultdict(dict)
    for declaration in declarations(tokens(_preprocess(FULL, "-dD"))):
        head, tier = declaration.head, first_tier.get(declaration.file, FULL)
        if macro := re.match(r"#define (\w+)", head[0] if head else ""):
            index[macro[1]].setdefault(_MACROS, (tier, False))
        elif head and head[0][0] != "#":
            space = next((s for s in reversed(declaration.scope) if s not in _INLINE_NAMESPACES), "")
            for name, function in _declared(declaration):
                known, was_function = index[name].get(space, (0, False))
                # Declaring a type again, or a typedef, changes nothing; defining it does.
                if function or declaration.body or space not in index[name]:
                    index[name][space] = (max(known, tier), function or was_function)
                # `float4` is declared early, but is of no use without `vec`.
                if space == "sycl" and head[0] == "using" and _NUMBER_CLASSES.intersection(head):
                    index[name][space] = (max(index[name][space][0], _NUMBER_TIER), False)
    later = {name: {k: v for k, v in spaces.items() if v[0]} for name, spaces in index.items()}
    return {
        name: spaces
        for name, spaces in later.items()
        if spaces and name.isidentifier() and name not in _NOT_NAMES
    }


@functools.cache
def index() -> Index:
    """The names that tier 0 does not settle."""

    def make(folder: Path) -> None:
        (folder / "names.json").write_text(json.dumps(_read_headers()))

    with cache.entry("names", wheel.version(), make) as folder:
        return dict(json.loads((folder / "names.json").read_bytes()))


def _namespace_aliases(words: list[str]) -> dict[str, str]:
    """`syclexp` to `experimental`, after `namespace syclexp = sycl::ext::oneapi::experimental;`."""
    aliases: dict[str, str] = {}
    for name, target in re.findall(r"\bnamespace (\w+) = [\w :]*?(\w+) ;", " ".join(words)):
        aliases[name] = aliases.get(target, target)
    return aliases


def needs(preprocessed: str, raw: str) -> dict[str, int]:
    """The names in the preprocessed source, and the macros in the raw one, that need more than tier 0."""
    names, words = index(), ["", "", *(word for word in tokens(preprocessed) if word[0] != "#"), ""]
    macros = {
        word: names[word][_MACROS][0] for word in re.findall(r"\w+", raw) if _MACROS in names.get(word, ())
    }
    # By `using` or by an argument's type, a bare name may reach any namespace that the source mentions.
    in_reach, aliases = {"", "sycl", *words}, _namespace_aliases(words)
    found: dict[str, int] = {}
    for position, word in enumerate(words):
        if word not in names or word in macros or words[position - 1] in (".", "->"):
            continue
        qualifier, following = words[position - 2], words[position + 1]
        for space, (tier, function) in names[word].items():
            if words[position - 1] == "::" and qualifier.isidentifier() and qualifier != "return":
                reached = space == aliases.get(qualifier, qualifier)
            elif function:
                reached = space in in_reach and following in ("(", "<")
            else:
                # Only what looks like a type. Any other name that is missing is an error, which `may_cure` sees.
                reached = space in in_reach and (following in ("<", "::", "*") or following.isidentifier())
            if reached:
                found[word] = max(tier, found.get(word, 0))
    return found | macros


def choose(preprocessed: str, raw: str, *, local_memory: bool = False) -> int:
    """The tier for a source. One that configures the headers gets them all."""
    if entry_points.configuration(preprocessed).replace("#define NDEBUG", "").count("#"):
        return FULL
    local_memory = local_memory or bool(re.search(r"local_(ptr|space)\b", preprocessed))
    return max([_LOCAL_MEMORY_TIER * local_memory, *needs(preprocessed, raw).values()])


def may_cure(log: str, tier: int) -> bool:
    """Whether the errors in `log` may be the fault of `tier` and not of the source."""
    log = logs.clean(log)
    missing = (index().get(name, {}).values() for name in _MISSING_NAME.findall(log))
    return tier < FULL and bool(_HALF_DECLARED.search(log) or any(t > tier for s in missing for t, _ in s))
