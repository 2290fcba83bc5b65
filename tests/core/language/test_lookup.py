import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from workbench.core.language.lookup import complete, explain


def at(marked):
    return marked.replace("^", ""), marked.index("^")


@pytest.mark.parametrize(
    ("lang", "marked", "names"),
    [
        ("opencl", "i = get_global_i^", ["get_global_id"]),
        ("opencl", "void f(__gl^ float *x)", ["__global"]),
        ("opencl", "barrier(CLK_L^);", ["CLK_LOCAL_MEM_FENCE"]),
        ("opencl", "convert_uchar4^", ["convert_uchar4", "convert_uchar4_sat"]),
        ("opencl", "int total; tot^", ["total"]),
        ("opencl", "int sqr; sq^", ["sqr", "sqrt"]),
        ("opencl", "p->sq^", []),
        ("opencl", "  #pra^", ["pragma"]),
        ("opencl", "// get_^", []),
        ("opencl", "/* a\nget_^ */", []),
        ("opencl", 'printf("get_^");', []),
        ("opencl", "nd_i^", []),
        ("sycl", "sycl::nd_i^", ["nd_item"]),
        ("sycl", "sycl::sq^", ["sqrt"]),
        ("sycl", "std::sq^", []),
        ("sycl", "nd_i^", []),
        ("sycl", "using namespace sycl; nd_i^", ["nd_item"]),
        ("sycl", "item.get_global_i^", ["get_global_id"]),
        ("sycl", "templ^", ["template"]),
        ("sycl", "__gl^", []),
    ],
)
def test_completions(lang, marked, names):
    assert [entry.name for entry in complete(*at(marked), lang).entries] == names


@pytest.mark.parametrize(
    ("lang", "marked", "signature"),
    [
        ("opencl", "get_glo^bal_id(0)", "size_t get_global_id(uint dim)"),
        ("opencl", "^sqrt(x)", "T sqrt(T x)"),
        ("opencl", "clamp (x,\n ^", "T clamp(T x, T low, T high)"),
        ("opencl", "pow(sqrt(x), y^)", "T pow(T x, T y)"),
        ("opencl", "pow(mine(x^), y)", "T pow(T x, T y)"),
        ("opencl", "sin(/* ) */ ^)", "T sin(T x)"),
        ("opencl", "sin(x); y^", None),
        ("opencl", "s.length^", None),
        ("sycl", "item.get_global_id(^)", "size_t nd_item::get_global_id(int dim)"),
        ("sycl", "sycl::group_barrier(g^)", "void group_barrier(Group g)"),
    ],
)
def test_explanations(lang, marked, signature):
    entry = explain(*at(marked), lang)
    assert (entry and entry.signature) == signature


PIECES = [
    "sycl",
    "::",
    ".",
    "->",
    "(",
    ")",
    ";",
    "/*",
    "*/",
    "//",
    '"',
    "'",
    "\\",
    "\n",
    " ",
    "#",
    "si",
    "n",
    "é",
    "😀",
]


@settings(derandomize=True, deadline=None, max_examples=200)
@given(
    st.lists(st.sampled_from(PIECES)), st.lists(st.sampled_from(PIECES)), st.sampled_from(["opencl", "sycl"])
)
def test_any_text_gives_answers_that_fit_it(before, after, lang):
    before, source = "".join(before), "".join(before + after)
    found = complete(source, len(before), lang)
    assert before.endswith(found.fragment)
    assert all(entry.name.startswith(found.fragment) for entry in found.entries)
    entry = explain(source, len(before), lang)
    assert entry is None or entry.name in source
