"""Occupancy under sliders, for any device that a topology describes."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import anywidget
import traitlets

from ..core.analysis.occupancy import Occupancy, modelled, occupancy
from ..core.analysis.residency.what_if import knobs
from ..core.devices.model import Device, Topology
from ..core.errors import DeviceError, LaunchError
from ..core.kernels.launch import Launch
from . import stand_in
from .cards.occupancy import card

_STATIC = Path(__file__).with_name("static")
# A light kernel's, to start from.
USUAL_REGISTERS = 32


class Calculator(anywidget.AnyWidget):
    """Set `local_size`, `registers` or `local_memory` to move a slider. `occupancy` is what it shows."""

    _esm = (_STATIC / "calculator.js").read_text(encoding="utf-8")
    _css = (_STATIC / "calculator.css").read_text(encoding="utf-8")
    local_size = traitlets.CInt(256, min=1).tag(sync=True)
    registers = traitlets.CInt(USUAL_REGISTERS, min=1).tag(sync=True)
    local_memory = traitlets.CInt(0, min=0).tag(sync=True)
    view = traitlets.Dict().tag(sync=True)

    def __init__(self, start: Occupancy) -> None:
        self._start = start
        unit = start.unit
        super().__init__(
            local_size=math.prod(start.local_size),
            registers=start.registers or max(USUAL_REGISTERS, unit.register_step),
            local_memory=start.local_memory,
            layout={"width": "100%"},
        )
        self.observe(self._update, ["local_size", "registers", "local_memory"])
        self._update()

    @property
    def occupancy(self) -> Occupancy:
        start = self._start
        whole = start.setting.global_size
        found = occupancy(
            start.device,
            local_size=self.local_size,
            global_size=whole and math.prod(whole),
            registers=self.registers if start.unit.slots else None,
            local_memory=self.local_memory,
            sub_group_size=start.setting.usage.width,
        )
        return replace(found, name=start.name)

    def _update(self, _change: object = None) -> None:
        found = self.occupancy
        sliders = [knob._asdict() for knob in knobs(found.setting, found.local_size)]
        self.view = {"card": str(card(found, plot=False).html), "knobs": sliders}

    def __repr__(self) -> str:
        return card(self.occupancy, plot=False).text

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/plain": repr(self), "text/html": self.view["card"]}, metadata

    def _ipython_display_(self) -> None:
        stand_in.publish(*self._repr_mimebundle_())


def occupancy_calculator(subject: Device | Topology | Launch | Occupancy | None = None) -> Calculator:
    """Sliders for local size, registers and local memory. With no `subject`, the device is a recorded H100.

    Of a topology it takes the first GPU. A launch or an occupancy sets where the sliders start.
    """
    if subject is None:
        subject = Topology.sample()
    if isinstance(subject, Topology):
        devices = sorted(subject.devices, key=lambda device: (device.kind != "gpu", device.simulator))
        if not devices:
            raise DeviceError("The topology has no device. Try wb.Topology.sample(), which has an H100.")
        subject = devices[0]
    if isinstance(subject, Launch):
        subject = modelled(subject)
    if not isinstance(subject, Device | Occupancy):
        raise LaunchError(
            f"This needs a device, a topology, a launch or an occupancy, but got {subject!r:.80}."
        )
    return Calculator(occupancy(subject) if isinstance(subject, Device) else subject)
