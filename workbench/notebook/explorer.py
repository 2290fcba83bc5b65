"""The device explorer as a widget."""

import dis
import sys
from pathlib import Path
from types import FrameType
from typing import Any

import anywidget
import traitlets
from IPython.core.getipython import get_ipython
from IPython.display import display

from ..core.devices.model import Topology
from . import stand_in
from .explorer_content import static_tree
from .explorer_feed import Feed

_STATIC = Path(__file__).with_name("static")


class Explorer(anywidget.AnyWidget):
    """A live tree of devices. Clicking one makes it the current device."""

    _esm = (_STATIC / "explorer.js").read_text(encoding="utf-8")
    _css = (_STATIC / "explorer.css").read_text(encoding="utf-8")
    # The view draws this before any round trip, which a busy or absent kernel would not answer.
    initial = traitlets.Dict().tag(sync=True)
    feed = traitlets.Unicode().tag(sync=True)
    _feed: Feed | None = None

    def __init__(self, topology: Topology | None = None) -> None:
        self._feed = feed = Feed(self.send, topology)
        # Without a width it would shrink to nothing in an HBox.
        super().__init__(initial=feed.overview(), feed=feed.name, layout={"width": "100%"})
        self.on_msg(lambda _widget, message, _buffers: feed.receive(message))

    @property
    def topology(self) -> Topology:
        assert self._feed
        return self._feed.topology

    def close(self) -> None:
        if self._feed:
            self._feed.close()
        super().close()

    def __repr__(self) -> str:
        return str(self.topology)

    def _repr_mimebundle_(self, **kwargs: Any) -> tuple[dict[str, Any], dict[str, Any]]:
        assert self._feed
        self._feed.expect_view()
        data, metadata = super()._repr_mimebundle_(**kwargs) or ({}, {})
        return data | {"text/plain": repr(self), "text/html": static_tree(self.topology)}, metadata

    def _ipython_display_(self) -> None:
        stand_in.publish(*self._repr_mimebundle_())


def _discards_result(caller: FrameType) -> bool:
    following = (each for each in dis.get_instructions(caller.f_code) if each.offset > caller.f_lasti)
    return next(following).opname == "POP_TOP"


def explorer(topology: Topology | None = None) -> Explorer:
    """A live tree of this machine's devices, or of another topology. Clicking a device chooses the queue.

    A call whose result is not used shows the tree at once, also in the middle of a cell.
    """
    widget = Explorer(topology)
    if get_ipython() is not None and _discards_result(sys._getframe(1)):
        display(widget)
    return widget
