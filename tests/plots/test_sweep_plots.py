import pytest

import workbench as wb
from workbench.core.analysis.tuning.results import Sweep
from workbench.core.analysis.tuning.space import Space
from workbench.core.analysis.tuning.trial import Trial
from workbench.notebook.cards.sweep import card


def swept(values, seconds, name="k"):
    """`seconds(**point)` gives a time, or the fields of a trial."""
    space, device = Space(values), wb.queue().device
    trials = []
    for position in space.positions(""):
        found = seconds(**space.point(position))
        fields = found if isinstance(found, dict) else {"status": "ok", "seconds": found}
        trials.append(Trial(**fields, point=space.point(position), position=position, device=device))
    return Sweep(name, space, tuple(trials), 0, 1.0, False)


def drawn(*results):
    figure = wb.plot(*results)
    assert figure.png().startswith(b"\x89PNG")
    return figure.get_axes(), {text.get_text() for axes in figure.get_axes() for text in axes.texts}


def test_curves_mark_the_crossover_with_and_without_transfers():
    def seconds(n, device):
        fast = {"status": "ok", "seconds": 1e-8 * n**0.5, "transfers": 9e-8 * n**0.5}
        return 1e-9 * n if device == "cpu" else fast

    result = swept({"n": [10, 1000, 10**5, 10**7], "device": ["cpu", "gpu"]}, seconds)
    (axes,), texts = drawn(result)
    assert texts == {"gpu wins from ≈ 100", "gpu wins from ≈ 10,000 with transfers"}
    assert (axes.get_xlabel(), axes.get_xscale()) == ("n", "log")
    assert result.crossovers(transfers=True)[0].size == pytest.approx(10_000)


def test_sweeps_over_one_size_share_their_axes():
    sizes = {"n": [1, 4, 64]}
    assert drawn(swept(sizes, lambda n: n, "a"), swept(sizes, lambda n: 4 * n**0.5, "b"))[1] == {
        "b wins from ≈ 16"
    }


def test_a_heat_map_tells_measurements_estimates_and_failures_apart():
    cells = {
        (1, 1): 0.001,
        (1, 2): 0.002,
        (2, 1): {"status": "wrong"},
        (2, 2): {"status": "dropped", "at_least": 0.01, "share": 0.25},
    }
    axes, texts = drawn(swept({"a": [2, 1], "b": [1, 2]}, lambda a, b: cells[a, b]))
    assert texts == {"1 ms", "2 ms", "wrong", "≈40 ms"}
    assert axes[0].images[0].get_array()[1, 0] == 0.002
    assert drawn(swept({"size": list(cells)}, lambda size: cells[size]))[1] == texts


def test_more_parameters_get_a_panel_each_with_the_fastest_at_each_value():
    axes, _ = drawn(
        swept({name: [1, 2] for name in "abcde"} | {"fixed": [0]}, lambda a, b, **_: a + 10.0 * b)
    )
    assert [panel.get_xlabel() for panel in axes] == list("abcde")
    assert [list(panel.lines[1].get_ydata()) for panel in axes[:3]] == [[11, 12], [11, 21], [11, 11]]


@pytest.mark.parametrize(
    "values", [[1], ["only"], [None, 4], range(-3, 300), list("abcdefghijklmnopqrstuvwxyz")]
)
@pytest.mark.parametrize("others", [{}, {"b": ["x", "y"], "c": [True, False]}])
@pytest.mark.parametrize("time", [0.0, 1e-3])
def test_odd_spaces_draw(values, others, time):
    assert drawn(swept({"a": values} | others, lambda **_: time))[0]


def test_the_card_keeps_text_as_text():
    shown = card(
        swept(
            {"<b>": ["<i>", "$x$"]},
            lambda **p: 1.0 if "$x$" in p.values() else {"status": "wrong", "reason": "<script>"},
        )
    )
    assert "1 wrong, 1 timed" in shown.text
    assert "&lt;script&gt;" in shown.html and not any(tag in shown.html for tag in ("<b>", "<i>", "<script>"))
