"""The functions of a source that Python can call: kernels, `sycl::queue &` functions and `main`.

Only names are read here, best from preprocessed text. The compiler says what the types are.
"""

import dataclasses
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from .declarations import Declaration, closing, declarations, outermost, tokens

Role = Literal["kernel", "host", "main"]

PROPERTY = "SYCL_EXT_ONEAPI_FUNCTION_PROPERTY"
_FIRST_TYPES: dict[str, Role] = {"nd_item": "kernel", "item": "kernel", "id": "kernel", "queue": "host"}
_NOT_FUNCTIONS = frozenset((PROPERTY, "__attribute__", "__declspec", "alignas", "decltype", "requires"))
_QUALIFIERS = frozenset(("const", "volatile", "restrict", "__restrict", "__restrict__"))
_ELABORATIONS = frozenset(("struct", "class", "enum", "union", "typename"))
_TYPE_WORDS = frozenset(("bool", "char", "short", "int", "long", "signed", "unsigned", "float", "double"))
_KERNEL_ATTRIBUTE = re.compile(r"(work_group|sub_group)_size|device_has|vec_type_hint|kernel_args_restrict")


@dataclass(frozen=True)
class Declarator:
    """A parameter as it is written. `name` is empty if it has none."""

    name: str
    type_name: str
    words: tuple[str, ...]


@dataclass(frozen=True)
class Function:
    """`name` is for Python, and `spelling` for C++, inside `scope`.

    `leading` is 1 if the workbench supplies the first parameter (the item or the queue), else 0.
    """

    name: str
    role: Role
    scope: tuple[str, ...]
    spelling: str
    parameters: tuple[Declarator, ...]
    leading: int
    attributes: tuple[str, ...]
    helper: bool
    returns_value: bool


def _spell(words: list[str]) -> str:
    """Tokens as people write a type: `const sycl::vec<float, 4> *`."""
    return re.sub(r" ?(::|<|\[|\() ?| ([>,\])])|(?<=[*&]) ", r"\1\2", " ".join(words))


def _split(words: list[str]) -> list[list[str]]:
    commas = [i for i in outermost(words, angles=True) if words[i] == ","]
    bounds = zip([-1, *commas], [*commas, len(words)], strict=True)
    return [part for start, end in bounds if (part := words[start + 1 : end]) and part != ["void"]]


def _without_attributes(words: list[str]) -> list[str]:
    kept, index = [], 0
    while index < len(words):
        if words[index : index + 2] == ["[", "["]:
            index = closing(words, index)
        elif words[index : index + 2] == ["__attribute__", "("]:
            index = closing(words, index + 1)
        else:
            kept.append(words[index])
        index += 1
    return kept


def _declarator(words: list[str]) -> Declarator:
    words = _without_attributes(words)
    words = words[: next((i for i in outermost(words, angles=True) if words[i] == "="), len(words))]
    outer = list(outermost(words, angles=True))
    # In `float (*rows)[4]` the name is inside the parentheses.
    nested = (i for i in outer if words[i] == "(" and words[i + 1 : i + 2] in (["*"], ["&"]))
    if (start := next(nested, None)) is not None:
        outer = [*(i for i in outer if i < start), *range(start + 1, closing(words, start))]
    names = [i for i in outer if words[i].isidentifier() and words[i] not in _QUALIFIERS | _ELABORATIONS]
    last = names[-1] if len(names) > 1 else 0
    named = last and words[last] not in _TYPE_WORDS and words[last - 1] != "::"
    rest = words[:last] + words[last + 1 :] if named else words
    return Declarator(words[last] if named else "", _spell(rest), tuple(rest))


def _role_of(words: tuple[str, ...] | list[str], known: dict[str, Role]) -> Role | None:
    outer = [words[i] for i in outermost(words, angles=True)]
    names = [word for word in outer if word.isidentifier() and word not in _QUALIFIERS | _ELABORATIONS]
    if not names or "*" in outer or names[0] == "std":
        return None
    return None if names[-1] in ("item", "id") and "<" not in outer else known.get(names[-1])


def _note_alias(head: list[str], known: dict[str, Role]) -> None:
    if head[0] == "template" and len(head) > 1:
        head = head[closing(head, 1) + 1 :]
    if head[:1] == ["using"] and head[2:3] == ["="] and (role := _role_of(head[3:], known)):
        known[head[1]] = role
    elif head[:1] == ["typedef"] and (role := _role_of(head[1:-1], known)):
        known[head[-1]] = role


def _attributes(words: list[str]) -> Iterator[str]:
    """Those that describe a kernel, which its entry point must carry too."""
    for index in outermost(words):
        if words[index : index + 2] == [PROPERTY, "("]:
            yield " ".join(words[index : closing(words, index + 1) + 1])
        elif words[index : index + 2] == ["[", "["]:
            text = " ".join(words[index : closing(words, index) + 1])
            if _KERNEL_ATTRIBUTE.search(text):
                yield text


def _function(declaration: Declaration, known: dict[str, Role]) -> tuple[Function, str] | None:
    """The function, and its kind: `plain`, `template`, `defaulted` (a template) or `instance`."""
    head, kind = declaration.head, "plain"
    if head[0] == "template" and head[1:2] == ["<"]:
        end = closing(head, 1)
        arguments = _split(head[2:end])
        kind = "defaulted" if all("=" in argument for argument in arguments) else "template"
        head, kind = head[end + 1 :], kind if arguments else "instance"
    elif head[0] == "template":
        head, kind = head[1:], "instance"
    if declaration.body is None and kind != "instance":
        return None
    outer = list(outermost(head, angles=True))
    for position, start in enumerate(outer):
        if head[start] in ("=", "operator"):
            return None
        if head[start] != "(" or not position:
            continue
        at = outer[position - 2] if head[outer[position - 1]] == "<" else start - 1
        if head[at].isidentifier() and head[at] not in _NOT_FUNCTIONS:
            break
    else:
        return None
    if head[at - 1] == "::" and kind != "instance":
        return None  # A member, defined outside its class.
    end = closing(head, start)
    before, after = head[:at], head[end + 1 :]
    parameters = tuple(map(_declarator, _split(head[start + 1 : end])))
    attributes = tuple(_attributes(before + after))
    role = _role_of(parameters[0].words, known) if parameters else None
    leading = int(role is not None)
    if any("nd_range_kernel" in text or "single_task_kernel" in text for text in attributes):
        role, leading = "kernel", 0
    elif head[at] == "main" and not declaration.scope:
        role = "main"
    returns = {*_without_attributes(before), *after}
    if role is None and kind == "instance":
        role = "kernel"  # For now: its template decides.
    if role is None or (role == "kernel" and ("void" not in returns or "*" in before[-1:])):
        return None
    helper = bool(leading and {"static", "inline"} & returns)
    spelling = " ".join(head[at:start])
    valued = not {"void", "event", "auto"} & returns
    found = Function(
        head[at], role, declaration.scope, spelling, parameters, leading, attributes, helper, valued
    )
    return found, kind


def _instantiate(template: Function, instance: Function) -> Function:
    pairs = zip(template.parameters, instance.parameters, strict=False)
    parameters = tuple(dataclasses.replace(typed, name=named.name) for named, typed in pairs)
    return dataclasses.replace(template, spelling=instance.spelling, parameters=parameters)


def _pointer(function: Function) -> str:
    """An expression that picks this function among those of its name."""
    types = ", ".join(" ".join(parameter.words) for parameter in function.parameters)
    return f"::workbench::overload<{types}>::of(&{function.spelling})"


def find(text: str) -> list[Function]:
    """The callable functions, in order. A template counts once for each explicit instantiation."""
    known = dict(_FIRST_TYPES)
    found: list[Function] = []
    templates: dict[str, tuple[Function, str]] = {}
    definitions: Counter[str] = Counter()
    for declaration in declarations(tokens(text)):
        if not declaration.head or declaration.head[0][0] == "#":
            continue
        _note_alias(declaration.head, known)
        head = declaration.head
        definitions.update(head[i - 1] for i in outermost(head) if head[i] == "(" and declaration.body)
        if parsed := _function(declaration, known):
            function, kind = parsed
            if kind == "plain":
                found.append(function)
            elif kind != "instance":
                templates[function.name] = parsed
            elif function.name in templates:
                found.append(_instantiate(templates[function.name][0], function))
    for name, (function, kind) in templates.items():
        if kind == "defaulted" and all(other.name != name for other in found):
            found.append(dataclasses.replace(function, spelling=f"{name}<>"))
    wanted = {function.role for function in found if not function.helper}
    return _named([f for f in found if not f.helper or f.role not in wanted], definitions, set(templates))


def _named(found: list[Function], definitions: Counter[str], templates: set[str]) -> list[Function]:
    """Give each a name of its own: `scale_float` and `scale_double`, `v1_blur` and `v2_blur`."""
    shared = Counter(function.name for function in found)
    result: dict[str, Function] = {}
    for function in found:
        name = function.name
        bare = function.spelling == name
        if shared[name] > 1:
            name = "_".join(re.findall(r"\w+", " ".join((*function.scope, function.spelling))))
        while name in result:
            name += "_"
        scope = "".join(f"::{part}" for part in function.scope if part)
        qualified = dataclasses.replace(function, spelling=f"{scope}::{function.spelling}")
        ambiguous = bare and (definitions[function.name] > 1 or function.name in templates)
        spelling = _pointer(qualified) if ambiguous else f"&{qualified.spelling}"
        result[name] = dataclasses.replace(function, name=name, spelling=spelling)
    return list(result.values())
