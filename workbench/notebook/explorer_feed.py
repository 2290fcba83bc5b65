"""The Python side of the explorer, for any transport: the widget's, or the comm of a sidebar.

A view sends "hello" when it comes into sight, "alive" now and then, "away" when out of sight and "bye"
when removed; also "use", "partition" and "refresh". The feed sends "topology", "state" and "error".
"""

import re
import threading
import uuid
import weakref
from collections.abc import Callable

from ..core.devices.model import Device, Topology
from ..core.errors import DeviceError, WorkbenchError
from ..core.runtime import discovery, queues
from . import cell_boundary
from .explorer_audience import Audience
from .explorer_content import Json, describe
from .explorer_state import LiveState

_feeds: "weakref.WeakValueDictionary[str, Feed]" = weakref.WeakValueDictionary()


class Feed:
    """Keeps views of `topology` up to date; None is this machine's. `send` is called from any thread."""

    def __init__(self, send: Callable[[Json], None], topology: Topology | None = None) -> None:
        if topology is not None and not isinstance(topology, Topology):
            raise DeviceError(
                f"The explorer shows a Topology, not a {type(topology).__name__}.\n"
                "Pass nothing for this machine, wb.Topology.from_json(text) or wb.Topology.sample()."
            )
        self.name = uuid.uuid4().hex
        _feeds[self.name] = self
        self._send = send
        self._given = topology
        self._lock = threading.RLock()
        self._audience = Audience(lambda: self._attempt(self._tick))
        self._shown: Topology | None = None
        self._parts: dict[str, dict[str, Device]] = {}
        self._sent: Json = {}
        self._redraw = False
        cell_boundary.watch_cells()

    @property
    def topology(self) -> Topology:
        return self._given or discovery.topology()

    def overview(self) -> Json:
        """The message from which a view draws everything."""
        with self._lock:
            self._update()
            return {"type": "topology", "topology": self._content, "state": self._state.read()}

    def receive(self, message: Json) -> None:
        """Act on a view's message. Whatever may take long runs on another thread."""
        view = str(message.get("view"))
        match message:
            case {"type": "relay", "feed": str(name), "message": dict(inner)}:
                # The JupyterLab extension carries a widget's clicks past running cells.
                if feed := _feeds.get(name):
                    feed.receive(inner)
            case {"type": "hello"}:
                self._audience.watches(view)
                self._in_background(self._send_overview)
            case {"type": "alive"}:
                self._audience.watches(view)
            case {"type": "away"}:
                self._audience.looks_away(view)
            case {"type": "bye"}:
                self._audience.leaves(view)
            case {"type": "use", "id": str(shown)}:
                self._attempt(lambda: self._use(shown, message.get("queue", "default")))
            case {"type": "partition", "id": str(shown), "counts": str(counts)}:
                self._attempt(lambda: self._partition(shown, counts))
            case {"type": "refresh"}:
                self._in_background(self._refresh)

    def expect_view(self) -> None:
        """Start sending now. While a cell runs, the kernel may not get to a view's hello."""
        self._audience.watches()

    def close(self) -> None:
        self._audience.close()

    def _attempt(self, action: Callable[[], None]) -> None:
        try:
            action()
        except WorkbenchError as error:
            self._send({"type": "error", "text": str(error)})

    def _in_background(self, action: Callable[[], None]) -> None:
        threading.Thread(target=self._attempt, args=(action,), name="workbench-explorer", daemon=True).start()

    def _send_overview(self) -> None:
        with self._lock:
            message = self.overview()
            self._sent, self._redraw = message["state"], False
            if not self._audience.closed:
                self._send(message)

    def _device(self, shown: str) -> Device:
        with self._lock:
            self._update()
            if shown not in self._devices:
                raise DeviceError(f"There is no device {shown} any more.\nPress Refresh.")
            return self._devices[shown]

    def _use(self, shown: str, name: str) -> None:
        device = discovery.resolve(self._device(shown))
        named = [queue for queue in queues.queues_on(device) if queue.name == name]
        if not named and name != "default":
            raise DeviceError(
                f"{shown} has no queue {name} any more.\nMake one with wb.queue({device.id!r})."
            )
        cell_boundary.choose(named[0] if named else device)
        self._push()

    def _partition(self, shown: str, text: str) -> None:
        words = re.findall(r"[^\s,+\[\]]+", text)
        if not words or not all(word.isdecimal() and len(word) < 10 for word in words):
            raise DeviceError(
                f"{text!r} is not a list of counts.\nGive each part's compute units, as in 1, 1."
            )
        parts = self._device(shown).partition([int(word) for word in words])
        with self._lock:
            self._parts[shown] = {part.id: part for part in parts}
            self._shown = None
            self._send_overview()

    def _refresh(self) -> None:
        discovery.refresh()
        self._send_overview()

    def _update(self) -> None:
        """Follow a new topology, and sub-devices that code has put to use."""
        topology = self.topology
        stale = topology is not self._shown
        for device in (worker.device for worker in queues.workers().values() if worker.device.parts):
            parent = device.id.rpartition("/")[0]
            if device.id not in self._parts.setdefault(parent, {}):
                self._parts[parent][device.id] = device
                stale = True
        if stale:
            local = {d.id: found for d in topology.devices if (found := discovery.find(d))}
            # Another machine's device may have the same id as the parent of one of our sub-devices.
            parts = {
                d.id: [part for part in self._parts.get(d.id, {}).values() if part.host == d.host]
                for d in topology.devices
            }
            local |= {p.id: found for each in parts.values() for p in each if (found := discovery.find(p))}
            self._devices = {each.id: each for d in topology.devices for each in (d, *parts[d.id])}
            self._content = describe(topology, parts, local) | {"local": self._given is None}
            self._state = LiveState(local)
            self._shown, self._redraw = topology, True

    def _push(self) -> None:
        with self._lock:
            self._update()
            if self._redraw:
                self._send_overview()
            elif (state := self._state.read()) != self._sent and not self._audience.closed:
                self._sent = state
                self._send({"type": "state", "state": state})

    def _tick(self) -> None:
        self._push()
        self._state.sample_load()
