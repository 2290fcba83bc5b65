import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.core.runtime.sycl.declarations import declarations, tokens
from workbench.core.runtime.sycl.functions import find


def found(text):
    return [(f.name, f.role, [p.name for p in f.parameters[f.leading :]]) for f in find(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("void k(sycl::nd_item<1> it, float a, const float *__restrict x) {}", [("k", "kernel", ["a", "x"])]),
        ("void k(const id<2> &, std::array<int, 2> a, int n = f(1, 2)) {}", [("k", "kernel", ["a", "n"])]),
        (
            "void k(item<1>, float (*rows)[4], float x[], unsigned int, my::T) {}",
            [("k", "kernel", ["rows", "x", "", ""])],
        ),
        (
            "using It = sycl::nd_item<1>; typedef It Same; void k(Same i, int in) {}",
            [("k", "kernel", ["in"])],
        ),
        ("auto k(nd_item<1>, [[maybe_unused]] int n) noexcept -> void {}", [("k", "kernel", ["n"])]),
        ('extern "C" { namespace a::b { void k(id<1>) {} } }', [("k", "kernel", [])]),
        ("void k(id<1>); void k(id<1>) {}", [("k", "kernel", [])]),
        ("static void h(id<1>) {} void k(id<1> i) { h(i); }", [("k", "kernel", [])]),
        ("static void k(id<1>) {}", [("k", "kernel", [])]),
        ("float h(id<1>) {} void *g(id<1>) {} void f(int id) {} void e(id<1> *p) {}", []),
        ("struct S { void k(id<1>) {} }; void S::j(id<1>) {} auto l = [](id<1>) {};", []),
        ('// void a(id<1>) {}\n/* void b(id<1>) {} */ auto s = R"x(")void c(id<1>) {})x";', []),
        ("struct item {}; void f(item it) {} void g(std::queue<int> &q) {}", []),
        (
            "void f(sycl::queue &q, int n) {} int main() try {} catch (...) {}",
            [("f", "host", ["n"]), ("main", "main", [])],
        ),
        ("template <class T> void k(id<1>, T *x) {}", []),
        ("template <int N = 4> void k(id<1>, int *x) {}", [("k", "kernel", ["x"])]),
        (
            "template <class T> void k(id<1>, T *x) {} template void k<int>(id<1>, int *);"
            "template void k<float>(id<1>, float *);",
            [("k_int", "kernel", ["x"]), ("k_float", "kernel", ["x"])],
        ),
        (
            "namespace a { void k(id<1>) {} } namespace b { void k(id<1>) {} }",
            [("a_k", "kernel", []), ("b_k", "kernel", [])],
        ),
    ],
)
def test_finds_what_python_can_call(text, expected):
    assert found(text) == expected


PIECES = [
    "void",
    "k",
    "(",
    ")",
    "{",
    "}",
    "<",
    ">",
    "[",
    "]",
    ",",
    ";",
    "::",
    "=",
    "*",
    "&",
    "template",
    "using",
]
PIECES += [
    "namespace",
    "typedef",
    "sycl::id<1>",
    "queue",
    '"',
    "'",
    "/*",
    "\n#",
    "\n",
    "__attribute__",
    "main",
]


@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=12), max_size=12))
def test_broken_text_after_a_kernel_does_not_hide_it(parts):
    for part in parts:
        for text in (" ".join(part), f"void f(id<1>, {' '.join(part)}) {{}}"):
            assert found(f"void first(id<1>, int n) {{}}\n{text}")[0] == ("first", "kernel", ["n"])


@given(st.lists(st.sampled_from([" ", "\n", "/* { ( */", "// } \n"]), min_size=20, max_size=20))
def test_spacing_and_comments_change_nothing(gaps):
    words = tokens("void k(sycl::id<1> i, const float *x) { x; }")
    text = "".join(f"{word} {gap}" for word, gap in zip(words, gaps, strict=False))
    assert tokens(text) == words


def test_line_markers_give_each_declaration_its_file():
    text = '# 1 "a.h"\nint a;\nstruct S {\n# 1 "b.h"\n};\nint b;'
    assert [(d.head[-1], d.file) for d in declarations(tokens(text))] == [
        ("a", "a.h"),
        ("S", "a.h"),
        ("b", "b.h"),
    ]
