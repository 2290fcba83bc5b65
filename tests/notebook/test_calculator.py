from dataclasses import replace

import numpy as np
import pytest

import workbench as wb
from workbench.notebook.calculator import occupancy_calculator

H100, XEON = wb.Topology.sample().devices


def test_every_point_of_every_curve_is_the_models():
    widget = occupancy_calculator()
    widget.registers, widget.local_memory = 40, 9000
    held = {"local_size": 256, "registers": 40, "local_memory": 9000}
    assert [knob["name"] for knob in widget.view["knobs"]] == list(held)
    for knob in widget.view["knobs"]:
        assert knob["fractions"] == [
            wb.occupancy(H100, **held | {knob["name"]: n}).fraction for n in knob["values"]
        ]
    assert widget.occupancy.fraction == 0.75 and "75%" in repr(widget)


def test_it_starts_from_a_launch_or_an_occupancy(saxpy):
    x = np.zeros(4096, "f4")
    launch = saxpy.bind(2, x, x, global_size=x.size, local_size=64, device="cpu")
    assert [(knob["name"], knob["value"]) for knob in occupancy_calculator(launch).view["knobs"]] == [
        ("local_size", 64)
    ]
    there = occupancy_calculator(wb.occupancy(launch, device=H100, registers=50))
    assert (there.registers, there.occupancy.limiter, there.occupancy.name) == (50, "launch size", "saxpy")


def test_a_devices_name_stays_text():
    assert "<script>" not in occupancy_calculator(replace(H100, name="<script>x</script>")).view["card"]


def test_what_it_cannot_show():
    with pytest.raises(wb.DeviceError, match="no device"):
        occupancy_calculator(wb.Topology())
    with pytest.raises(wb.LaunchError, match="a topology"):
        occupancy_calculator(3)
