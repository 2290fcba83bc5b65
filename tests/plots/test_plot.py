import io
import warnings
from dataclasses import replace

import matplotlib
import matplotlib.image
import numpy as np
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text

import workbench as wb
from workbench.core.analysis.profile import profile
from workbench.plots.timing import labels

H100, XEON = wb.Topology.sample().devices
TIMING = wb.Timing("saxpy", H100, tuple(np.random.default_rng(0).lognormal(-9, 0.05, 300)), build=0.1)


def words(*results):
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        figure = wb.plot(*results)
        figure.png()
    return "\n".join(text.get_text() for text in figure.findobj(Text))


def test_a_plot_is_a_figure_that_suits_any_theme_and_leaves_matplotlib_alone():
    before = dict(matplotlib.rcParams)
    figure = wb.plot(TIMING)
    pixels = matplotlib.image.imread(io.BytesIO(figure.png()))
    assert isinstance(figure, Figure) and dict(matplotlib.rcParams) == before
    assert pixels[0, -1, 3] == 0
    lightness = pixels[pixels[..., 3] == 1][:, :3].mean(axis=1)
    assert lightness.min() > 0.3 and lightness.max() < 0.8


def test_pyplot_is_never_imported(python):
    script = """
        import sys, workbench as wb
        wb.plot(wb.occupancy(wb.Topology.sample().devices[0])).savefig("plot.svg")
        print("matplotlib.pyplot" in sys.modules)
    """
    assert python(script) == "False\n"


def test_titles_and_units():
    text = words(TIMING, wb.occupancy(H100, registers=72, local_size=512, global_size=1 << 20))
    for expected in (
        "Time of saxpy on NVIDIA H100",
        "device time (µs)",
        "build 100 ms",
        "now 512",
        "suggested 128",
    ):
        assert expected in text


@pytest.mark.parametrize("samples", [(0.0,), (2.5,), (1e-6,) * 50, (1e-6,) * 50 + (1.0,)])
def test_odd_samples_still_plot(samples):
    odd = replace(TIMING, name="$\\bad{$", samples=samples)
    assert "$\\bad{$" in words(odd) and "$\\bad{$" in words([odd, TIMING])


def test_compared_timings_are_labelled_by_what_differs():
    small, large = (replace(TIMING, variant=("global 4096", f"local {n}")) for n in (32, 256))
    assert labels((small, large)) == ["local 32", "local 256"]
    assert labels((small, replace(small, device=XEON, cold=True))) == ["nvidia/gpu0, warm", "pocl/cpu0, cold"]
    assert labels((small, small, replace(small, label="tiled"))) == ["saxpy (1)", "saxpy (2)", "tiled"]


@pytest.mark.parametrize("device", [H100, XEON])
def test_odd_occupancies_still_plot(device):
    odd = [wb.occupancy(device, global_size=n, local_size=m) for n, m in ((0, 1), (1, 1), (None, 5000))]
    assert all("Modelled" in words(each) for each in odd) and "Modelled" in words(odd)


def test_profiles_short_and_long(saxpy):
    x = wb.device_zeros(8, "f4")
    with profile() as p:
        assert "Profile" in words(p)
        saxpy(2, x, x, global_size=8)
        assert "saxpy" in words(p) and "from the middle" not in words(p)
        for _ in range(200):
            x.get()
    assert "from the middle" in words(p)


@pytest.mark.parametrize("results", [(), ([],), (3,), (H100,)])
def test_what_is_no_result_is_refused(results):
    with pytest.raises(wb.ArgumentError, match=r"wb\.bench"):
        wb.plot(*results)


def test_runs_get_a_lane_for_each_queue(saxpy):
    x, other = np.zeros(8, "f4"), wb.queue()
    runs = [saxpy(2, x, x, global_size=8, device=queue) for queue in (None, other)]
    text = words(*runs)
    assert all(
        lane in text for lane in (f"{other.device.id} default", f"{other.device.id} {other.name}", "saxpy")
    )
