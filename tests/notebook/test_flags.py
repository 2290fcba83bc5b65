import shlex

import pytest
from hypothesis import given
from hypothesis import strategies as st

from workbench.notebook import flags


@pytest.mark.parametrize(
    ("line", "values"),
    [
        (
            "--global (n, n // 4) --local 16, 4 --plot",
            {"--global": ["(n, n // 4)"], "--local": ["16, 4"], "--plot": [""]},
        ),
        (
            "--global n - 1 -D A=1 -DB -I 'my dir'",
            {"--global": ["n - 1"], "-D": ["A=1", "B"], "-I": ["my dir"]},
        ),
        ("--global=d[' --local']  # a remark --plot", {"--global": ["d[' --local']"]}),
        (
            "--global (n -Dx) -o -cl-mad-enable -o '-w -g'",
            {"--global": ["(n -Dx)"], "-o": ["-cl-mad-enable", "-w -g"]},
        ),
        ("--args s={1: 2}[1] --args t=-off", {"--args": ["s={1: 2}[1]", "t=-off"]}),
    ],
)
def test_lines(line, values):
    assert flags.parse(line) == flags.Line(values, [])


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("--global n --locl 4", "Did you mean --local"),
        ("-cl-fast-relaxed-math", "after -o"),
        ("--global --plot", "--global needs a value"),
        ("--kernel --plot", "--kernel needs a value"),
        ("--global 1 --global 2", "twice"),
        ("-D 'A=1", "quote"),
        ("x" * 200_000, "limit"),
    ],
    ids=lambda text: text[:20],
)
def test_mistakes(line, message):
    with pytest.raises(flags.UsageError, match=message):
        flags.parse(line)


def test_assignments():
    text = "in=f(a, b=2), s=',', C[1:, 2]=x == y,"
    assert flags.assignments("--args", text) == {"in": "f(a, b=2)", "s": "','", "C[1:, 2]": "x == y"}
    for bad in ("x", "a=1, a=2", "a==1", "a="):
        with pytest.raises(flags.UsageError):
            flags.assignments("--args", bad)


@given(
    st.lists(st.sampled_from([*flags.FLAGS, *" ()[]'\"\\#=$,-\n\xa0", "n", " "]), max_size=25).map("".join)
)
def test_any_line_is_read_or_refused(line):
    try:
        parsed = flags.parse(line)
    except flags.UsageError as error:
        assert str(error)
    else:
        assert all(
            value or flags.FLAGS[name].kind == "switch"
            for name in parsed.values
            for value in parsed.every(name)
        )


@given(st.text(min_size=1).filter(lambda text: not text.startswith("-")))
def test_a_quoted_word_comes_back(word):
    assert flags.parse(f"-I {shlex.quote(word)} --plot").values == {"-I": [word], "--plot": [""]}
